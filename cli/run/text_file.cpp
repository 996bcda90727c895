#include "cli/run/text_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::cli {
namespace {

constexpr std::size_t block_bytes = std::size_t{64} << 10;
/// Linux's limit on one argument of a program, less the terminating zero.
constexpr std::size_t max_command_bytes = (std::size_t{128} << 10) - 1;
// The limits for input that is not a regular file.
constexpr std::size_t max_stream_lines = 10'000'000;
constexpr std::uint64_t max_stream_bytes = std::uint64_t{1} << 30;
constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
constexpr char dos_end_of_file = '\x1a';

launch::UsageError unreadable(const std::string& path) {
  return launch::UsageError{
      fmt::format("cannot read {}: {}. Name a text file with one shell command a line.", path, error_text(errno))};
}

}  // namespace

launch::UsageError line_error(const std::string& path, std::size_t line, const std::string& why) {
  return launch::UsageError{fmt::format("{}, line {}: {}", path, line, why)};
}

TextFile::TextFile(std::string path)
    : path_{std::move(path)},
      file_{path_ == "-" ? ::fdopen(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r") : std::fopen(path_.c_str(), "re")} {
  struct stat status {};
  if (!file_ || ::fstat(::fileno(file_.get()), &status) != 0) throw unreadable(path_);
  may_be_endless_ = !S_ISREG(status.st_mode);
  read_block();
  if (!raw_.starts_with("\xff\xfe") && !raw_.starts_with("\xfe\xff")) return;
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");  // iconv takes the byte order from the mark.
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw launch::UsageError{
        fmt::format("cannot convert {} from UTF-16: {}. Save the file again, as UTF-8.", path_, error_text(errno))};
  }
  from_utf16_.reset(converter);
}

void TextFile::reject(const std::string& why) const { throw line_error(path_, line_number_, why); }

void TextFile::reject_as_endless(const std::string& limit) const {
  throw launch::UsageError{
      fmt::format("{} goes on past {}, the limit for a pipe. Nothing was run, since all commands are read first. If "
                  "they do end, save them in a file, which has no limit.",
                  path_ == "-" ? "the standard input" : path_, limit)};
}

void TextFile::read_block() {
  if (std::feof(file_.get()) != 0) return;  // A terminal would wait for a second Ctrl-D.
  const std::size_t kept = raw_.size();
  raw_.resize(kept + block_bytes);
  raw_.resize(kept + std::fread(raw_.data() + kept, 1, block_bytes, file_.get()));
  if (std::ferror(file_.get()) != 0) throw unreadable(path_);
  bytes_read_ += raw_.size() - kept;
  if (may_be_endless_ && bytes_read_ > max_stream_bytes)
    reject_as_endless(fmt::format("{} GiB", max_stream_bytes >> 30));
}

void TextFile::refill() {
  read_block();
  position_ = 0;
  if (!from_utf16_) {
    text_ = std::exchange(raw_, {});
    return;
  }
  text_.resize(2 * raw_.size());  // Two bytes of UTF-16 become at most three of UTF-8.
  char* input = raw_.data();
  char* output = text_.data();
  std::size_t input_left = raw_.size();
  std::size_t output_left = text_.size();
  errno = 0;
  ::iconv(from_utf16_.get(), &input, &input_left, &output, &output_left);
  const bool is_truncated = errno == EINVAL;
  raw_.erase(0, raw_.size() - input_left);
  text_.resize(text_.size() - output_left);
  // An error is reported only after the text before it has been consumed, so that the message names the right line.
  if (!text_.empty() || raw_.empty()) return;
  reject(is_truncated ? "the file ends in the middle of a UTF-16 character. Save it again, as UTF-8."
                      : "it is not valid UTF-16. Save the file again, as UTF-8.");
}

std::string_view TextFile::unread() {
  if (position_ == text_.size()) refill();
  return std::string_view{text_}.substr(position_);
}

std::optional<std::string> TextFile::next_line(std::size_t earlier_bytes) {
  ++line_number_;
  if (std::exchange(after_carriage_return_, false) && unread().starts_with('\n')) ++position_;
  std::string line;
  bool has_line_end = false;
  while (!has_line_end && !unread().empty()) {
    // strcspn also stops at a zero byte, such as the one after the text.
    const std::size_t length = std::strcspn(text_.c_str() + position_, "\r\n");
    line.append(text_, position_, length);
    position_ += length;
    if (earlier_bytes + line.size() > max_command_bytes) {
      reject(fmt::format("it is longer than {} bytes, the most that Linux hands to a shell. Put it in a script.",
                         max_command_bytes));
    }
    if (position_ == text_.size()) continue;
    const char end = text_[position_++];
    if (end == 0) reject("it has a zero byte, so this is not a text file. Save the commands as UTF-8 text.");
    has_line_end = true;
    after_carriage_return_ = end == '\r';
  }
  // Files that were joined with cat have a byte-order mark at the start of each part.
  while (line.starts_with(utf8_mark)) line.erase(0, utf8_mark.size());
  if (!has_line_end && line.ends_with(dos_end_of_file)) line.pop_back();
  if (!has_line_end && line.empty()) return std::nullopt;
  if (may_be_endless_ && line_number_ > max_stream_lines)
    reject_as_endless(fmt::format("{} million lines", max_stream_lines / 1'000'000));
  return line;
}

}  // namespace weft::detail::cli
