// Implements from_npy.

#include <algorithm>

#include "array/api/format_support.hpp"
#include "array/io/npy/header.hpp"
#include "common/base/hash.hpp"

namespace weft::detail::arrays {
namespace {

// The locator is a fingerprint of the file, a space, and the path. By the fingerprint, workers and checkpoints can tell
// when the file has been replaced.
std::string locator_for(const Path& path, const File& file, const NpyHeader& header) {
  return fmt::format("{:x},{} {}", hash_bytes(header.bytes), file.stamp(), path.native());
}

/// Reads boxes of one .npy file.
class NpySource : public Source {
 public:
  NpySource(Path path, File file, const NpyHeader& header)
      : path_{std::move(path)},
        file_{std::move(file)},
        start_{header.bytes.size()},
        reader_{{header.shape, axis_order(header.shape.size(), header.is_fortran), header.type.width}, {header.type}} {}

  void read(const Box& box, char* out) override {
    with_path_in_errors("read", path_, [&] { reader_.read(file_, start_, box, out); });
  }

 private:
  Path path_;
  File file_;
  std::uint64_t start_;
  BoxReader reader_;
};

std::unique_ptr<Source> open_npy(const SourceInfo& info) {
  const Path path = info.locator.substr(info.locator.find(' ') + 1);
  return with_path_in_errors("read", path, [&] {
    std::optional<File> file = File::open_for_reading(path);
    if (!file) fail("{}", not_visible_on_worker_message);
    const NpyHeader header = read_npy_header(*file);
    if (locator_for(path, *file, header) != info.locator)
      fail("it has changed since from_npy opened it. Open it again.");
    return std::make_unique<NpySource>(path, std::move(*file), header);
  });
}
[[maybe_unused]] const bool is_registered = register_format("npy", open_npy);

// Chooses the unit of reading: small enough to stay in the cache until it is used, and made of long runs of the file.
Shape storage_chunk_for(const NpyHeader& header) {
  const Shape& shape = header.shape;
  Shape storage_chunk = repeated(shape.size(), 1);
  std::int64_t count = 1;
  const auto grow = [&](const Shape& axes, std::int64_t up_to) {
    for (const std::int64_t axis : axes) {
      count /= storage_chunk[axis];
      storage_chunk[axis] = std::max(storage_chunk[axis], std::min(shape[axis], up_to / count));
      count *= storage_chunk[axis];
    }
  };
  // In Fortran order the file's runs go along the first axes, but the kernels still need long rows on the last axes.
  if (header.is_fortran) grow(axis_order(shape.size(), false), 1 << 11);
  grow(axis_order(shape.size(), true), 1 << 17);
  return storage_chunk;
}

array::Array array_from_npy(const std::string& path, const Shape& chunks) {
  return with_path_in_errors("read", path, [&] {
    const Path full = full_path(path);
    const std::optional<File> file = File::open_for_reading(full);
    if (!file) fail("there is no file {}.", in_quotes(full.native()));
    const NpyHeader header = read_npy_header(*file);
    return array_from_source({"npy", locator_for(full, *file, header), ElementDecoding{header.type}.dtype(),
                              header.shape, storage_chunk_for(header)},
                             chunks);
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

Array from_npy(const std::string& path, const Shape& chunks) { return detail::arrays::array_from_npy(path, chunks); }

}  // namespace weft::array
