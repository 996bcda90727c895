#include "cli/run/text_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <utility>

#include "common/base/text.hpp"
#include "common/os/limits.hpp"
#include "launch/config/settings.hpp"

namespace weft::detail::cli {
namespace {

constexpr std::size_t block_bytes = std::size_t{64} << 10;
constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
constexpr char dos_end_of_file = '\x1a';

launch::UsageError unreadable(const std::string& path) {
  return launch::UsageError{
      fmt::format("cannot read {}: {}. Name a text file with one shell command a line.", path, error_text(errno))};
}

}  // namespace

TextFile::TextFile(std::string path)
    : path_{std::move(path)},
      file_{path_ == "-" ? ::fdopen(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r") : std::fopen(path_.c_str(), "re")} {
  if (!file_) throw unreadable(path_);
  read_block();
  if (!raw_.starts_with("\xff\xfe") && !raw_.starts_with("\xfe\xff")) return;
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");  // iconv takes the byte order from the mark.
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw launch::UsageError{
        fmt::format("cannot convert {} from UTF-16: {}. Save the file again, as UTF-8.", path_, error_text(errno))};
  }
  from_utf16_.reset(converter);
}

void TextFile::reject(const std::string& why) const {
  throw launch::UsageError{fmt::format("{}, line {}: {}", path_, line_number_, why)};
}

void TextFile::read_block() {
  if (std::feof(file_.get()) != 0) return;  // A terminal would wait for a second Ctrl-D.
  const std::size_t kept = raw_.size();
  raw_.resize(kept + block_bytes);
  raw_.resize(kept + std::fread(raw_.data() + kept, 1, block_bytes, file_.get()));
  if (std::ferror(file_.get()) != 0) throw unreadable(path_);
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

int TextFile::next_byte() {
  if (position_ == text_.size()) refill();
  return text_.empty() ? EOF : static_cast<unsigned char>(text_[position_++]);
}

std::optional<std::string> TextFile::next_line(std::size_t max_bytes) {
  ++line_number_;
  std::string line;
  int byte = next_byte();
  if (after_carriage_return_ && byte == '\n') byte = next_byte();
  for (; byte != EOF && byte != '\n' && byte != '\r'; byte = next_byte()) {
    if (byte == 0) reject("it has a zero byte, so this is not a text file. Save the commands as UTF-8 text.");
    if (line.size() == max_bytes)
      reject(fmt::format("it is longer than {} bytes, the most that Linux hands to a shell. Put it in a script.",
                         max_bytes));
    line += static_cast<char>(byte);
  }
  after_carriage_return_ = byte == '\r';
  // Files that were joined with cat have a byte-order mark at the start of each part.
  while (line.starts_with(utf8_mark)) line.erase(0, utf8_mark.size());
  if (byte == EOF && line.ends_with(dos_end_of_file)) line.pop_back();
  if (byte == EOF && line.empty()) return std::nullopt;
  return line;
}

}  // namespace weft::detail::cli
