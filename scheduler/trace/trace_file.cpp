#include "scheduler/trace/trace_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include <weft/error.hpp>

#include "common/os/limits.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::uint64_t max_extra_growth = std::uint64_t{1} << 20;
// Every trace starts with the same bytes, up to the end of its first event's name.
constexpr std::size_t signature_size = 51;

// The lock belongs to the open file and not to the process, which may have several schedulers.
bool set_lock(int descriptor, short type) {
  struct flock whole {};
  whole.l_type = type;
  return ::fcntl(descriptor, F_OFD_SETLK, &whole) == 0;
}

}  // namespace

TraceFile::TraceFile(std::string path, std::string_view first_element) : path_{std::move(path)} {
  std::string page = fmt::format("[{}", first_element);
  open(page.substr(0, signature_size));
  end_ = page.size();
  page.resize(page_size - 1, ' ');
  bracket_ = page.size();
  if (::ftruncate(file_.get(), 0) != 0) fail(error_text(errno));
  write_at(0, page + "]");
}

void TraceFile::open(const std::string& signature) {
  file_ = FileDescriptor{::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666)};
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) fail(error_text(errno));
  if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
  // Other errors mean that the file system has no locks.
  if (!set_lock(file_.get(), F_WRLCK) && (errno == EAGAIN || errno == EACCES)) fail("another scheduler is writing it");
  std::string start(signature.size(), '\0');
  if (::pread(file_.get(), start.data(), start.size(), 0) > 0 && start != signature)
    fail("it holds something other than a trace of weft's, and is left as it is");
}

void TraceFile::append(std::string_view lines, bool is_last_resort) {
  constexpr std::string_view separator = ",\n";
  std::string bytes;
  bytes.reserve(lines.size() + lines.size() / 8);
  while (!lines.empty()) {
    const std::string_view element = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(lines.size(), element.size() + 1));
    const std::size_t room = page_size - (end_ + bytes.size()) % page_size;
    if (separator.size() + element.size() > room) bytes.append(room, ' ');
    bytes.append(separator).append(element);
  }
  grow_to(end_ + bytes.size() + (is_last_resort ? 0 : page_size));
  write_at(end_, bytes);
  end_ += bytes.size();
}

// Blanks may follow the bracket, so the file is valid however few of them can be written.
void TraceFile::grow_to(std::uint64_t wanted) {
  if (wanted <= bracket_) return;
  const std::uint64_t next = wanted + std::min(wanted / 4, max_extra_growth);
  write_at(bracket_ + 1, std::string(next - bracket_, ' '));
  move_bracket(next);
}

void TraceFile::move_bracket(std::uint64_t to) {
  write_at(bracket_, " ");
  write_at(to, "]");
  bracket_ = to;
}

void TraceFile::trim() {
  move_bracket(end_);
  write_at(end_ + 1, "\n");
  if (::ftruncate(file_.get(), static_cast<off_t>(end_ + 2)) != 0) fail(error_text(errno));
  set_lock(file_.get(), F_UNLCK);  // A forked child may keep the file open.
}

void TraceFile::write_at(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail(error_text(written < 0 ? errno : ENOSPC));
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
}

void TraceFile::fail(std::string_view why) const {
  throw Error{fmt::format("cannot write the trace {}: {}.", path_, why)};
}

}  // namespace weft::detail::scheduler
