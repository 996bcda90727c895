#include "scheduler/server/pinned_program.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <optional>
#include <random>

namespace weft::detail::scheduler {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view marker = ".weft-";
constexpr std::size_t digits = 8;

// The name of a hidden link ends in a random number, and the link's scheduler locks the byte at that offset. Unlike a
// process id in the name, the lock ends with the process, is visible from other nodes, and distinguishes several links
// to one file. Returns nothing if the path is not such a link.
std::optional<struct flock> lock_for(const fs::path& hidden, short type) {
  const std::string name = hidden.filename();
  if (!name.starts_with('.') || name.size() <= marker.size() + digits) return std::nullopt;
  const std::string_view tail = std::string_view{name}.substr(name.size() - marker.size() - digits);
  std::uint32_t offset = 0;
  const char* end = tail.data() + tail.size();
  if (!tail.starts_with(marker) || std::from_chars(end - digits, end, offset, 16).ptr != end) return std::nullopt;
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = offset;
  lock.l_len = 1;
  return lock;
}

void claim(const FileDescriptor& file, const fs::path& hidden) {
  if (auto lock = lock_for(hidden, F_RDLCK)) ::fcntl(file.get(), F_OFD_SETLK, &*lock);
}

// On a file system without locks, nothing counts as abandoned.
bool is_abandoned(const fs::path& path) {
  std::optional<struct flock> lock = lock_for(path, F_WRLCK);
  if (!lock) return false;
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)};
  return file && ::fcntl(file.get(), F_OFD_GETLK, &*lock) == 0 && lock->l_type == F_UNLCK;
}

void remove_abandoned(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error)) {
    if (is_abandoned(entry->path())) ::unlink(entry->path().c_str());
  }
}

}  // namespace

PinnedProgram::PinnedProgram(const std::string& path)
    : original_{path},
      // In the same folder, so that libraries which the program finds relative to itself are still found.
      hidden_{original_.parent_path() /
              fmt::format(".{}{}{:08x}", original_.filename().string(), marker, std::random_device{}())},
      file_{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)} {
  if (!file_) return;
  claim(file_, hidden_);
  remove_abandoned(original_.parent_path());
}

PinnedProgram::~PinnedProgram() {
  if (file_) ::unlink(hidden_.c_str());
}

std::string PinnedProgram::pin() {
  const bool pinned = file_ && (::access(hidden_.c_str(), F_OK) == 0 || link_original() || copy_held_file());
  return pinned ? hidden_ : original_;
}

bool PinnedProgram::link_original() const {
  const std::string held = fmt::format("/proc/self/fd/{}", file_.get());
  return ::linkat(AT_FDCWD, held.c_str(), AT_FDCWD, hidden_.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

// An open file that a rebuild has unlinked can still be read, but not linked again, so it is copied.
bool PinnedProgram::copy_held_file() {
  struct stat info {};
  if (::fstat(file_.get(), &info) != 0 || info.st_nlink != 0) return false;
  std::error_code error;
  fs::copy_file(fmt::format("/proc/self/fd/{}", file_.get()), hidden_, error);
  FileDescriptor copy{error ? -1 : ::open(hidden_.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!copy) {
    ::unlink(hidden_.c_str());
    return false;
  }
  claim(copy, hidden_);
  file_ = std::move(copy);
  return true;
}

}  // namespace weft::detail::scheduler
