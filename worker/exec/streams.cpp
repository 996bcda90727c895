#include "worker/exec/streams.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "common/base/text.hpp"
#include "common/os/fork.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"

namespace weft::detail::exec {
namespace {

constexpr std::size_t quoted_bytes = 2000;
constexpr int quoted_lines = 20;
// The limit on one `read` call. It is a pipe's maximum capacity, so one call empties a pipe whose writers have exited.
constexpr std::size_t max_at_once = std::size_t{1} << 20;

FileDescriptor open_file(const std::string& path, int flags, const char* option) {
  FileDescriptor file{::open(path.c_str(), flags | O_CLOEXEC, 0666)};
  if (!file) throw Error{fmt::format("cannot open {}, the command's `{}`: {}.", path, option, error_text(errno))};
  return file;
}

// Returns a file in memory that holds `bytes`. Unlike a pipe it needs no writer, and the command may leave any part
// unread.
FileDescriptor memory_file(std::string_view bytes) {
  FileDescriptor file{::memfd_create("weft-input", MFD_CLOEXEC)};
  if (!file || !write_all(file.get(), bytes) || ::lseek(file.get(), 0, SEEK_SET) != 0)
    throw Error{fmt::format("cannot hold the command's `input`: {}. Use `input_file`.", error_text(errno))};
  return file;
}

bool is_open_on(const FileDescriptor& file, const std::string& path) {
  struct stat held {};
  struct stat quoted_command {};
  return ::fstat(file.get(), &held) == 0 && ::stat(path.c_str(), &quoted_command) == 0 && S_ISREG(held.st_mode) &&
         held.st_dev == quoted_command.st_dev && held.st_ino == quoted_command.st_ino;
}

std::string file_tail(const std::string& path) {
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  struct stat about {};
  if (::fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode)) return {};
  std::string text(std::min<std::size_t>(about.st_size, quoted_bytes), '\0');
  const ssize_t size = ::pread(file.get(), text.data(), text.size(), about.st_size - static_cast<off_t>(text.size()));
  return text.substr(0, std::max<ssize_t>(size, 0));
}

bool keep_last(std::string& text, std::size_t size) {
  if (text.size() <= size) return false;
  text.erase(0, text.size() - size);
  return true;
}

}  // namespace

Streams::Streams(const ExecOptions& options, const std::string& folder, const OutputTap& tap,
                 std::array<FileDescriptor, 3>& child_ends)
    : limit_{options.output_limit}, tap_{tap} {
  const auto located = [&](const std::string& path) { return (std::filesystem::path{folder} / path).string(); };
  child_ends[0] =
      !options.input.empty()
          ? memory_file(options.input)
          : open_file(options.input_file.empty() ? "/dev/null" : located(options.input_file), O_RDONLY, "input_file");
  for (const int stream : {1, 2}) {
    const std::string& name = stream == 1 ? options.output_file : options.errors_file;
    if (name.empty()) {
      std::array<int, 2> ends{};
      if (::pipe2(ends.data(), O_CLOEXEC) != 0)
        throw Error{fmt::format("cannot make a pipe: {}. Raise `ulimit -n`.", error_text(errno))};
      close_on_fork(ends[0]);
      captures_.at(stream - 1).pipe = FileDescriptor{ends[0]};
      child_ends.at(stream) = FileDescriptor{ends[1]};
      ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
      continue;
    }
    const std::string path = located(name);
    if (is_open_on(child_ends[0], path))
      throw Error{fmt::format("{} is the command's input, and writing to it would erase it. Name another file.", path)};
    if (stream == 2) errors_path_ = path;
    child_ends.at(stream) =
        stream == 2 && is_open_on(child_ends[1], path)
            ? FileDescriptor{::fcntl(child_ends[1].get(), F_DUPFD_CLOEXEC, 0)}
            : open_file(path, O_WRONLY | O_CREAT | O_TRUNC, stream == 1 ? "output_file" : "errors_file");
  }
}

void Streams::read(int stream) {
  Capture& capture = captures_.at(stream - 1);
  const std::size_t kept = std::max(limit_, quoted_bytes);
  std::array<char, 64 << 10> buffer;
  for (std::size_t taken = 0; capture.pipe && taken < max_at_once;) {
    const ssize_t size = ::read(capture.pipe.get(), buffer.data(), buffer.size());
    if (size <= 0) return;
    const std::string_view text{buffer.data(), static_cast<std::size_t>(size)};
    taken += text.size();
    if (tap_.take) tap_.take(stream, text);
    capture.text += text;
    if (capture.text.size() / 2 > kept) capture.cut |= keep_last(capture.text, kept);
  }
}

std::string Streams::end_of_errors() const {
  const std::string& captured = captures_[1].text;
  const std::string text = errors_path_.empty()
                               ? captured.substr(captured.size() - std::min(captured.size(), quoted_bytes))
                               : file_tail(errors_path_);
  const std::string_view lines = trimmed(text);
  std::size_t start = lines.size();
  for (int line = 0; line < quoted_lines && start != lines.npos && start != 0; ++line)
    start = lines.rfind('\n', start - 1);
  return std::string{lines.substr(start == lines.npos || start == 0 ? 0 : start + 1)};
}

void Streams::move_to(ExecResult& result) {
  for (Capture& capture : captures_) result.truncated |= keep_last(capture.text, limit_) || capture.cut;
  result.output = std::move(captures_[0].text);
  result.errors = std::move(captures_[1].text);
}

}  // namespace weft::detail::exec
