// Implements Array::to_npy.

#include <fcntl.h>

#include "array/io/npy/header.hpp"
#include "array/io/staging.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

void write_npy_chunk(const Block& block, const Box& box, const Shape& shape, std::uint64_t start,
                     const std::string& path) {
  with_path_in_errors("write", path, [&] {
    File file = File::open_for_writing(path, 0);
    write_box(file, start, shape, box, block);
    file.sync_and_close();
  });
}
WEFT_TASK(write_npy_chunk, "weft.array.to_npy");

void write_npy(const Client& client, const array::Array& array, const std::string& path) {
  const std::string header = npy_header_for(array.dtype(), array.shape());
  std::optional<StagingFolder> staging;
  with_path_in_errors("write", path, [&] {
    const Path target = fs::weakly_canonical(full_path(path));
    if (fs::exists(target) && !fs::is_regular_file(target)) fail("it is there, and is no file. Choose another name.");
    staging.emplace(target);
    File file = File::open_for_writing(staging->staged_path(), O_CREAT | O_EXCL);
    file.resize(header.size() + static_cast<std::uint64_t>(array.size()) * size_of(array.dtype()));
    file.sync_and_close();
  });
  write_chunks(client, with_long_runs(array), [&](const Box& box, const Future<Block>& block) {
    return client.submit(write_npy_chunk, block, box, array.shape(), header.size(), staging->staged_path().native());
  });
  // The header is written last, so that an unfinished file cannot be mistaken for an array.
  with_path_in_errors("write", path, [&] {
    File file = File::open_for_writing(staging->staged_path(), 0);
    file.write(0, header);
    file.touch();
    file.sync_and_close();
    staging->commit();
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

void Array::to_npy(const Client& client, const std::string& path) const {
  detail::arrays::write_npy(client, *this, path);
}

}  // namespace weft::array
