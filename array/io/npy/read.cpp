// Implements from_npy.

#include <algorithm>

#include "array/api/format_support.hpp"
#include "array/base/array_access.hpp"
#include "array/io/npy/header.hpp"
#include "array/io/zip/archive.hpp"
#include "array/metadata/metadata.hpp"
#include "common/base/hash.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

/// A .npy file, on its own or as a member of a .npz archive.
struct NpyFile {
  Path path;
  std::unique_ptr<Readable> bytes;  ///< Null if there is no such file.
  bool is_deflated = false;
};

// The member may be named without its ending, and need not be named if it is the only one.
std::string member_at(const ZipArchive::Place& place) {
  constexpr std::size_t max_named = 20;
  const auto& [archive, inner] = place;
  if (archive.has(inner)) return inner;
  if (archive.has(inner + ".npy")) return inner + ".npy";
  std::vector<std::string> names = archive.names_in("", max_named + 1);
  if (names.empty()) fail("it is a .npz archive with nothing in it.");
  if (inner.empty() && names.size() == 1 && archive.has(names[0])) return names[0];
  for (std::string& name : names) name = in_quotes(name.substr(0, name.size() - (name.ends_with(".npy") ? 4 : 0)));
  if (names.size() > max_named) names.back() = "and more";
  fail("{}. Add the name of a member to the archive's path: {}.",
       inner.empty() ? "it is a .npz archive" : "the .npz archive has no such array", joined(names));
}

NpyFile open_file(const Path& path) {
  if (const std::optional<ZipArchive::Place> place = ZipArchive::find(path)) {
    const std::string name = member_at(*place);
    return {path, place->archive.open(name), place->archive.is_deflated(name)};
  }
  std::optional<File> file = File::open_for_reading(path);
  return {path, file ? std::make_unique<File>(std::move(*file)) : nullptr};
}

// The locator is a fingerprint of the file, a space, and the path. By the fingerprint, workers and checkpoints can tell
// when the file has been replaced.
std::string locator_for(const NpyFile& file, const NpyHeader& header) {
  return fmt::format("{:x},{} {}", hash_bytes(header.bytes), file.bytes->stamp(), file.path.native());
}

/// Reads boxes of one .npy file.
class NpySource : public Source {
 public:
  NpySource(NpyFile file, const NpyHeader& header)
      : file_{std::move(file)},
        start_{header.bytes.size()},
        reader_{{header.shape, axis_order(header.shape.size(), header.is_fortran), header.type.width}, {header.type}} {}

  void read(const Box& box, char* out) override {
    with_path_in_errors("read", file_.path, [&] { reader_.read(*file_.bytes, start_, box, out); });
  }

 private:
  NpyFile file_;
  std::uint64_t start_;
  BoxReader reader_;
};

std::unique_ptr<Source> open_npy(const SourceInfo& info) {
  const Path path = info.locator.substr(info.locator.find(' ') + 1);
  return with_path_in_errors("read", path, [&] {
    NpyFile file = open_file(path);
    if (!file.bytes) fail("{}", not_visible_on_worker_message);
    const NpyHeader header = read_npy_header(*file.bytes);
    if (locator_for(file, header) != info.locator) fail("it has changed since from_npy opened it. Open it again.");
    return std::make_unique<NpySource>(std::move(file), header);
  });
}
[[maybe_unused]] const bool is_registered = register_format("npy", open_npy);

// Chooses the unit of reading: small enough to stay in the cache until it is used, and made of long runs of the file.
Shape storage_chunk_for(const NpyHeader& header, bool is_deflated) {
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
  // Each jump in a deflate stream costs as much as reading a megabyte, so there the unit is one longer run.
  if (is_deflated) {
    grow(axis_order(shape.size(), !header.is_fortran), 1 << 20);
    return storage_chunk;
  }
  // In Fortran order the file's runs go along the first axes, but the kernels still need long rows on the last axes.
  if (header.is_fortran) grow(axis_order(shape.size(), false), 1 << 11);
  grow(axis_order(shape.size(), true), 1 << 17);
  return storage_chunk;
}

array::Array array_from_npy(const std::string& path, const Shape& chunks) {
  return with_path_in_errors("read", path, [&] {
    const NpyFile file = open_file(full_path(path));
    if (!file.bytes) fail("there is no file {}.", in_quotes(file.path.native()));
    const NpyHeader header = read_npy_header(*file.bytes);
    const SourceInfo info{"npy",
                          locator_for(file, header),
                          ElementDecoding{header.type}.dtype(),
                          header.shape,
                          storage_chunk_for(header, file.is_deflated),
                          file.is_deflated};
    return ArrayAccess::with_metadata(array_from_source(info, chunks),
                                      share({std::vector<std::string>(header.shape.size()), header.attrs}));
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

Array from_npy(const std::string& path, const Shape& chunks) { return detail::arrays::array_from_npy(path, chunks); }

}  // namespace weft::array
