#include "spill/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "common/base/number.hpp"
#include "common/net/address.hpp"

namespace weft::detail::spill {
namespace {

constexpr const char* lock_name = "lock";
constexpr std::string_view random_part = "-XXXXXX";

// The prefix includes the host's name. Locks on a shared file system may be local to one node, so each host removes
// only its own folders.
std::string name_prefix() {
  std::string host = host_name();
  std::ranges::replace(host, '/', '_');
  return fmt::format("weft-spill-{}-", host);
}

FileDescriptor open_folder(const std::string& path) {
  return FileDescriptor{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
}

FileDescriptor open_lock(const FileDescriptor& folder) {
  return FileDescriptor{::openat(folder.get(), lock_name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
}

enum class Locking { locked, taken, unsupported };

// Takes a POSIX record lock, which is released when its process ends even if a child that a task forked lives on.
Locking try_lock(const FileDescriptor& file) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (::fcntl(file.get(), F_SETLK, &whole) == 0) return Locking::locked;
  return errno == EAGAIN || errno == EACCES ? Locking::taken : Locking::unsupported;
}

// Removes a spill folder, deleting only the file names that a worker creates. It allocates nothing, so a signal handler
// may call it.
bool remove_folder(int folder, const char* path) {
  const FileDescriptor listing{::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  alignas(dirent64) std::array<char, 4096> entries;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (long size = 0; (size = ::syscall(SYS_getdents64, listing.get(), entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      if (std::string_view{entry->d_name}.ends_with(".spill")) ::unlinkat(folder, entry->d_name, 0);
      at += entry->d_reclen;
    }
  }
  ::unlinkat(folder, lock_name, 0);
  return ::rmdir(path) == 0;
}

// A process does not see its own lock, so its own folders would look stale to it.
std::atomic<bool> has_own_folder{false};

bool remove_if_stale(const std::string& path, pid_t owner) {
  const FileDescriptor folder = open_folder(path);
  struct stat status {};
  if (!folder || ::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid()) return false;
  FileDescriptor lock = open_lock(folder);
  const Locking locking = lock ? try_lock(lock) : Locking::unsupported;
  if (locking == Locking::taken) return false;
  if (locking == Locking::unsupported && (::kill(owner, 0) == 0 || errno != ESRCH)) return false;
  if (remove_folder(folder.get(), path.c_str())) return true;
  lock = {};  // NFS keeps a file for as long as it is open.
  return ::rmdir(path.c_str()) == 0;
}

}  // namespace

// Until the lock is taken, another worker may mistake the new folder for a stale one and remove it. The constructor
// then tries again.
SpillFolder::SpillFolder(const std::string& directory) {
  has_own_folder = true;
  for (int tries = 0; tries < 100; ++tries) {
    path_ = fmt::format("{}/{}{}{}", directory, name_prefix(), ::getpid(), random_part);
    if (::mkdtemp(path_.data()) == nullptr) break;
    folder_ = open_folder(path_);
    lock_ = folder_ ? open_lock(folder_) : FileDescriptor{};
    if (!lock_ && errno != ENOENT) {
      const int error = errno;
      ::rmdir(path_.c_str());
      errno = error;
      break;
    }
    if (lock_ && try_lock(lock_) != Locking::taken && ::faccessat(folder_.get(), lock_name, F_OK, 0) == 0) return;
  }
  throw std::system_error{errno, std::generic_category()};
}

void SpillFolder::remove() const {
  if (remove_folder(folder_.get(), path_.c_str())) return;
  // Close the lock file and try again: the writer may have just created a file, and NFS keeps the lock file for as long
  // as it is open.
  ::dup2(folder_.get(), lock_.get());
  remove_folder(folder_.get(), path_.c_str());
}

int remove_stale_folders(const std::string& directory) {
  const std::string prefix = name_prefix();
  int removed = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{directory, error}, end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix) || name.size() <= prefix.size() + random_part.size()) continue;
    const auto owner = whole_integer<pid_t>(
        std::string_view{name}.substr(prefix.size(), name.size() - prefix.size() - random_part.size()));
    if (owner && *owner > 0 && !(has_own_folder && *owner == ::getpid()))
      removed += remove_if_stale(entry->path(), *owner);
  }
  return removed;
}

}  // namespace weft::detail::spill
