#include "array/io/netcdf/input_files.hpp"

#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

namespace weft::detail::arrays {
namespace {

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> guard{&found, ::globfree};
  // Passing over a folder that cannot be listed would silently leave out its files.
  const auto is_fatal = [](const char*, int number) { return number == ENOENT || number == ENOTDIR ? 0 : 1; };
  const int status = ::glob(pattern.c_str(), GLOB_NOSORT, is_fatal, &found);  // NOLINT(concurrency-mt-unsafe)
  if (status == GLOB_NOMATCH) fail("no file matches this pattern.");
  if (status != 0) fail("a folder of this pattern cannot be listed. Check its permissions.");
  std::vector<std::string> paths{found.gl_pathv, found.gl_pathv + found.gl_pathc};
  std::ranges::sort(paths,
                    [](const std::string& a, const std::string& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

/// Without doubled slashes, so that no part of it looks like a URL.
Path plain_path(const std::string& path) {
  Path plain;
  for (const Path& name : full_path(path)) plain /= name;
  return plain;
}

File open_existing(const Path& path) {
  std::optional<File> file = File::open_for_reading(path);
  if (!file) fail("there is no such file.");
  return std::move(*file);
}

std::string bytes_at(const File& file, std::uint64_t offset) {
  std::string bytes(std::min<std::uint64_t>(8, file.size() - offset), '\0');
  file.read(offset, bytes);
  return bytes;
}

/// Escapes the bytes beyond ASCII, which `in_quotes` would take for UTF-8.
std::string as_ascii(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte < 0x80 ? std::string{c} : fmt::format("\\x{:02x}", byte);
  }
  return text;
}

bool is_classic_rather_than_hdf5(const File& file) {
  const std::string start = bytes_at(file, 0);
  if (start.starts_with("CDF\x01") || start.starts_with("CDF\x02") || start.starts_with("CDF\x05")) return true;
  // HDF5 may follow a block of the user's, whose size is a power of two.
  for (std::uint64_t offset = 0; offset < file.size(); offset = std::max<std::uint64_t>(512, 2 * offset)) {
    if (bytes_at(file, offset) == hdf5_signature) return false;
  }
  if (start.empty()) fail("it is empty. Copy or write it again.");
  if (start.starts_with("\x0e\x03\x13\x01")) fail("it is HDF4. Convert it to NetCDF 4 or HDF5.");
  fail("it starts with {}, so it is neither NetCDF nor HDF5, or its writing did not finish.",
       in_quotes(as_ascii(start)));
}

}  // namespace

std::vector<Path> expand_paths(const std::vector<std::string>& paths) {
  if (paths.empty()) fail("the list of files is empty. Name at least one.");
  std::vector<Path> files;
  for (const std::string& path : paths) {
    with_path_in_errors("read", path, [&] {
      const Path plain = plain_path(path);
      if (path.find_first_of("*?[") == std::string::npos || std::filesystem::exists(plain))
        return files.push_back(plain);
      for (const std::string& match : matches_of(path)) files.push_back(plain_path(match));
    });
  }
  return files;
}

InputFile::InputFile(Path full_path)
    : path{std::move(full_path)}, file{open_existing(path)}, is_classic{is_classic_rather_than_hdf5(file)} {}

}  // namespace weft::detail::arrays
