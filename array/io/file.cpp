#include "array/io/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::arrays {
namespace {

[[noreturn]] void fail_with_errno() {
  const int number = errno;
  const bool is_full = number == ENOSPC || number == EDQUOT || number == EFBIG;
  fail("{}.{}", error_text(number), is_full ? " Make room, or write to another file system." : "");
}

}  // namespace

std::string in_quotes(std::string_view text) { return fmt::format("'{}'", printable(shortened(text, 300))); }

Path full_path(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) fail("that is not a path. Name a file or a folder.");
  if (const std::size_t scheme = path.find("://"); scheme != std::string::npos && scheme < path.find('/'))
    fail("it is a URL, and weft uses file systems only. Copy the data to one that the workers share.");
  Path full = std::filesystem::absolute(path);
  return full.has_filename() ? full : full.parent_path();
}

File::File(FileDescriptor descriptor) : descriptor_{std::move(descriptor)} {
  struct stat status {};
  if (::fstat(descriptor_.get(), &status) != 0) fail_with_errno();
  if (!S_ISREG(status.st_mode)) fail("it is {}.", S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  size_ = static_cast<std::uint64_t>(status.st_size);
  modified_ = status.st_mtim;
}

std::optional<File> File::open_for_reading(const Path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  FileDescriptor descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!descriptor && errno == ENOENT) return std::nullopt;
  if (!descriptor) fail_with_errno();
  return File{std::move(descriptor)};
}

File File::open_for_writing(const Path& path, int flags) {
  FileDescriptor descriptor{::open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666)};
  if (!descriptor && errno == ENOENT) fail("{}", not_visible_on_worker_message);
  if (!descriptor) fail_with_errno();
  return File{std::move(descriptor)};
}

void File::read(std::uint64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(descriptor_.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    if (count == 0) fail("it is cut short, with no byte at {}. Copy or write it again.", offset);
    offset += count;
    out = out.subspan(count);
  }
}

void File::write(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    offset += count;
    bytes.remove_prefix(count);
  }
}

void File::resize(std::uint64_t size) const {
  if (::ftruncate(descriptor_.get(), static_cast<off_t>(size)) != 0) fail_with_errno();
}

void File::touch() const {
  std::array<timespec, 2> times{{{0, UTIME_OMIT}, {}}};
  ::clock_gettime(CLOCK_REALTIME, &times[1]);
  // On failure the file keeps the time that the kernel set.
  static_cast<void>(::futimens(descriptor_.get(), times.data()));
}

void File::sync_and_close() {
  // A network file system may report a full disk only here.
  if (::fdatasync(descriptor_.get()) != 0 && errno != EINVAL) fail_with_errno();
  if (::close(descriptor_.release()) != 0 && errno != EINTR) fail_with_errno();
}

}  // namespace weft::detail::arrays
