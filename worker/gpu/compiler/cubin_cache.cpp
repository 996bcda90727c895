#include "worker/gpu/compiler/cubin_cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include <weft/error.hpp>

#include "common/base/hash.hpp"
#include "common/os/file_descriptor.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "WEFTCUBN";
constexpr std::uint64_t version = 1;
constexpr std::size_t header_bytes = magic.size() + 2 * sizeof(std::uint64_t);
/// The prefix of the cache's own files, including temporary ones. The user may choose a folder that also holds other
/// files.
constexpr std::string_view name_prefix = "weft-kernel-";

std::string header_for(std::string_view key, std::string_view cubin) {
  const std::array<std::uint64_t, 2> words{version, hash_bytes(cubin, hash_bytes(key))};
  return std::string{magic}.append(reinterpret_cast<const char*>(words.data()), sizeof words);
}

}  // namespace

CubinCache::CubinCache(fs::path folder, std::uint64_t max_bytes) : folder_{std::move(folder)}, max_bytes_{max_bytes} {
  std::error_code ignored;
  fs::create_directories((folder_ / "").parent_path().parent_path(), ignored);
  struct stat link {
  }, target{};
  if ((::mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) || ::lstat(folder_.c_str(), &link) != 0 ||
      ::stat((folder_ / ".").c_str(), &target) != 0)
    throw Error{fmt::format("{} cannot be made: {}", folder_.string(), error_text(errno))};
  if (link.st_uid != ::geteuid() || target.st_uid != ::geteuid() || (target.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw Error{fmt::format("other users can write to {}", folder_.string())};
}

fs::path CubinCache::path_for(std::string_view key) const {
  return folder_ / fmt::format("{}{:016x}{:016x}", name_prefix, hash_bytes(key, 1), hash_bytes(key, 2));
}

std::optional<std::string> CubinCache::find(std::string_view key) const {
  const fs::path path = path_for(key);
  const std::string contents = read_system_file(path);
  if (contents.size() <= header_bytes) return std::nullopt;
  std::string cubin = contents.substr(header_bytes);
  if (!contents.starts_with(header_for(key, cubin))) return std::nullopt;
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // Mark the file as used: eviction goes by modification time.
  return cubin;
}

void CubinCache::store(std::string_view key, std::string_view cubin) const {
  const fs::path path = path_for(key);
  std::string temporary = path.string() + ".XXXXXX";
  const FileDescriptor file{::mkostemp(temporary.data(), O_CLOEXEC)};
  if (!file) return;
  if (!write_all(file.get(), header_for(key, cubin).append(cubin)) || ::rename(temporary.c_str(), path.c_str()) != 0)
    ::unlink(temporary.c_str());
  evict_past_limit();
}

// Other workers add and remove files meanwhile, so any of these calls may fail.
void CubinCache::evict_past_limit() const {
  struct Entry {
    fs::file_time_type used;
    std::uint64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error, vanished;
  for (fs::directory_iterator file{folder_, error}, end; !error && file != end; file.increment(error)) {
    if (!file->path().filename().string().starts_with(name_prefix)) continue;
    Entry entry{file->last_write_time(vanished), file->file_size(vanished), file->path()};
    if (!vanished) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  std::uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > max_bytes_) fs::remove(entry.path, error);
  }
}

}  // namespace weft::detail::gpu
