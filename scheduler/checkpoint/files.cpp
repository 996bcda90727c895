#include "scheduler/checkpoint/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <optional>

#include "common/os/file_descriptor.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

std::string resolved(const std::string& name) {
  constexpr int max_links = 40;
  std::error_code error;
  fs::path path = fs::absolute(name, error);
  // Links are followed by hand, because a link may point to a file that does not exist yet.
  for (int links = 0; links < max_links && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  const fs::path canonical = fs::weakly_canonical(path, error);
  if (error) throw system_failure("reach", name, error.value());
  const fs::file_status status = fs::status(canonical, error);
  if (!canonical.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error{
        fmt::format("{} cannot be a checkpoint, since it is a folder or a device. Name a file, such as run.db.", name)};
  }
  return canonical;
}

// Returns whether the file is locked, or nothing if it cannot be opened or its file system has no locks.
std::optional<bool> probe_lock(const std::string& path) {
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct flock lock {};
  lock.l_type = F_WRLCK;
  if (!file || ::fcntl(file.get(), F_OFD_GETLK, &lock) != 0) return std::nullopt;
  return lock.l_type != F_UNLCK;
}

const char* fix_for(int error_number) {
  switch (error_number) {
    case ENOSPC:
      return "The disk is full. Free some space, or keep the checkpoint on another file system.";
    case EDQUOT:
      return "Your disk quota is full. Free some space, or keep the checkpoint on another file system.";
    case EFBIG:
      return "The file is full: it has reached this process's file size limit. Raise `ulimit -f`.";
    case ENOENT:
    case ENOTDIR:
      return "Check that its folder exists on the scheduler's node.";
    case EACCES:
    case EPERM:
    case EROFS:
      return "A checkpoint and its folder must both be writable.";
    default:
      return "Check the file system.";
  }
}

}  // namespace

Paths::Paths(const std::string& name)
    : file{resolved(name)}, journal{file + "-journal"}, lock{file + "-lock"}, values{file + "-values"} {}

StorageError system_failure(const char* action, const std::string& path, int error_number) {
  return {StorageError::Kind::transient, fmt::format("cannot {} the checkpoint's file {}: {}. {}", action, path,
                                                     error_text(error_number), fix_for(error_number))};
}

StorageError damage_error(const std::string& file, std::string_view evidence) {
  return {StorageError::Kind::damaged,
          fmt::format("the checkpoint {0} is damaged: {1}. It is left as it is. Restore it from a copy, or choose "
                      "another name to start over. If its first 48 KiB are intact, `weft checkpoint {0} "
                      "--salvage NEW` copies the sound results to a new one.",
                      file, evidence)};
}

void write_fully(int descriptor, std::string_view bytes, const std::string& path) {
  if (!write_all(descriptor, bytes)) throw system_failure("write", path, errno);
}

std::size_t read_fully(int descriptor, char* target, std::size_t size, const std::string& path) {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = ::read(descriptor, target + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw system_failure("read", path, errno);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return done;
}

void sync_to_disk(const std::string& path) {
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  // Some file systems cannot sync a folder.
  if (!file || (::fsync(file.get()) != 0 && errno != EINVAL)) throw system_failure("write", path, errno);
}

bool is_locked(const std::string& path) { return probe_lock(path).value_or(false); }

bool can_lock(const std::string& path) { return probe_lock(path).has_value(); }

}  // namespace weft::detail::checkpoint
