// from_npy and to_npy.

#include <fcntl.h>

#include <algorithm>

#include "array/files/npy_header.hpp"
#include "array/files/staging.hpp"
#include "common/base/hash.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

// What tells this file from another at its path, for workers and for a checkpoint; a space; and the path.
std::string recipe_for(const Path& path, const File& file, const NpyHeader& header) {
  return fmt::format("{:x},{} {}", hash_bytes(header.bytes), file.stamp(), path.native());
}

class NpySource : public Source {
 public:
  NpySource(Path path, File file, const NpyHeader& header)
      : path_{std::move(path)},
        file_{std::move(file)},
        start_{header.bytes.size()},
        reader_{{header.shape, axis_order(header.shape.size(), header.is_fortran), header.type.width}, {header.type}} {}

  void read(const Box& box, char* out) override {
    trying_to("read", path_, [&] { reader_.read(file_, start_, box, out); });
  }

 private:
  Path path_;
  File file_;
  std::uint64_t start_;
  BoxReader reader_;
};

std::unique_ptr<Source> open_npy(const SourceInfo& info) {
  const Path path = info.recipe.substr(info.recipe.find(' ') + 1);
  return trying_to("read", path, [&] {
    std::optional<File> file = File::to_read(path);
    if (!file) fail("{}", not_seen_here);
    const NpyHeader header = read_npy_header(*file);
    if (recipe_for(path, *file, header) != info.recipe) fail("it has changed since from_npy opened it. Open it again.");
    return std::make_unique<NpySource>(path, std::move(*file), header);
  });
}
[[maybe_unused]] const bool is_registered = register_format("npy", open_npy);

// Small enough to stay in the cache between reading and computing, and made of long runs of the file.
Shape grain_for(const NpyHeader& header) {
  const Shape& shape = header.shape;
  Shape grain = repeated(shape.size(), 1);
  std::int64_t count = 1;
  const auto grow = [&](const Shape& axes, std::int64_t up_to) {
    for (const std::int64_t axis : axes) {
      count /= grain[axis];
      grain[axis] = std::max(grain[axis], std::min(shape[axis], up_to / count));
      count *= grain[axis];
    }
  };
  // In Fortran order the file's runs go along the first axes, but computing still wants long rows.
  if (header.is_fortran) grow(axis_order(shape.size(), false), 1 << 11);
  grow(axis_order(shape.size(), true), 1 << 17);
  return grain;
}

// A chunk that is narrow along the last axes would take a system call for every few elements.
array::Array with_long_runs(const array::Array& array) {
  constexpr std::int64_t long_run = 1 << 12, small_chunk = 1 << 20;
  if (array.size() == 0) return array;
  Shape lengths;
  for (const Shape& along : array.chunks()) lengths.push_back(*std::max_element(along.begin(), along.end()));
  const Shape before = lengths;
  std::int64_t run = 1;
  for (std::size_t axis = lengths.size(); axis-- > 1;) {
    const std::int64_t have = run * lengths[axis];
    lengths[axis] = std::min(array.shape()[axis], lengths[axis] * ((long_run + have - 1) / have));
    run *= lengths[axis];
    if (lengths[axis] < array.shape()[axis]) break;
  }
  if (lengths == before) return array;
  const std::int64_t most = std::max(count_of(before), small_chunk);
  for (std::int64_t& length : lengths) {
    while (length > 1 && count_of(lengths) > most) length = (length + 1) / 2;
  }
  return array.rechunk(lengths);
}

void write_npy_chunk(const Block& block, const Box& box, const Shape& shape, std::uint64_t start,
                     const std::string& path) {
  trying_to("write", path, [&] {
    File file = File::to_write(path, 0);
    write_box(file, start, shape, box, block);
    file.finish();
  });
}
WEFT_TASK(write_npy_chunk, "weft.array.to_npy");

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

using namespace detail::arrays;

Array from_npy(const std::string& path, const Shape& chunks) {
  return trying_to("read", path, [&] {
    const Path full = full_path(path);
    const std::optional<File> file = File::to_read(full);
    if (!file) fail("there is no file {}.", in_quotes(full.native()));
    const NpyHeader header = read_npy_header(*file);
    return from_source(
        {"npy", recipe_for(full, *file, header), Decoding{header.type}.dtype(), header.shape, grain_for(header)},
        chunks);
  });
}

void Array::to_npy(const Client& client, const std::string& path) const {
  const std::string header = npy_header_for(dtype(), shape());
  std::optional<Staging> staging;
  trying_to("write", path, [&] {
    const Path target = fs::weakly_canonical(full_path(path));
    if (fs::exists(target) && !fs::is_regular_file(target)) fail("it is there, and is no file. Choose another name.");
    staging.emplace(target);
    File file = File::to_write(staging->draft(), O_CREAT | O_EXCL);
    file.resize(header.size() + static_cast<std::uint64_t>(size()) * size_of(dtype()));
    file.finish();
  });
  write_chunks(client, with_long_runs(*this), [&](const Box& box, const Future<Block>& block) {
    return client.submit(write_npy_chunk, block, box, shape(), header.size(), staging->draft().native());
  });
  // The header comes last, so that not even the draft can be taken for an array before it is one.
  trying_to("write", path, [&] {
    File file = File::to_write(staging->draft(), 0);
    file.write(0, header);
    file.touch();
    file.finish();
    staging->commit();
  });
}

}  // namespace weft::array
