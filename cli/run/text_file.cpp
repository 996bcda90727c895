#include "cli/run/text_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/text.hpp"
#include "launch/settings.hpp"

namespace weft::detail::command {
namespace {

constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
constexpr char dos_end_of_file = '\x1a';

UsageError unreadable(const std::string& path) {
  return UsageError{
      fmt::format("cannot read {}: {}. Name a text file with one shell command a line.", path, error_text(errno))};
}

}  // namespace

TextFile::TextFile(std::string path)
    : path_{std::move(path)},
      file_{path_ == "-" ? ::fdopen(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r") : std::fopen(path_.c_str(), "re")} {
  if (!file_) throw unreadable(path_);
  const int first = next_byte();
  const int second = first == EOF ? EOF : next_byte();
  if (first == 0xff && second == 0xfe) {
    encoding_ = Encoding::utf16_little;
  } else if (first == 0xfe && second == 0xff) {
    encoding_ = Encoding::utf16_big;
  } else {
    for (const int byte : {second, first}) {
      if (byte != EOF) decoded_ += static_cast<char>(byte);
    }
  }
}

void TextFile::reject(const std::string& why) const {
  throw UsageError{fmt::format("{}, line {}: {}", path_, line_number_, why)};
}

int TextFile::next_utf16_unit() {
  const int first = getc_unlocked(file_.get());
  if (first == EOF) return EOF;
  const int second = getc_unlocked(file_.get());
  if (second == EOF) reject("the file ends in the middle of a UTF-16 character. Save it again, as UTF-8.");
  return encoding_ == Encoding::utf16_little ? second << 8 | first : first << 8 | second;
}

int TextFile::next_byte() {
  if (!decoded_.empty()) {
    const auto byte = static_cast<unsigned char>(decoded_.back());
    decoded_.pop_back();
    return byte;
  }
  int code = encoding_ == Encoding::bytes ? getc_unlocked(file_.get()) : next_utf16_unit();
  if (code == EOF && std::ferror(file_.get()) != 0) throw unreadable(path_);
  if (encoding_ == Encoding::bytes || code < 0x80) return code;

  if (code >= 0xd800 && code < 0xe000) {
    const int low = code < 0xdc00 ? next_utf16_unit() : 0;
    if (low < 0xdc00 || low >= 0xe000) reject("it is not valid UTF-16. Save the file again, as UTF-8.");
    code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
  }
  const int followers = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  for (int i = 0; i < followers; ++i, code >>= 6) decoded_ += static_cast<char>(0x80 | (code & 0x3f));
  return (0xff80 >> followers & 0xff) | code;
}

std::optional<std::string> TextFile::next_line(std::size_t longest) {
  ++line_number_;
  std::string line;
  int byte = next_byte();
  if (after_carriage_return_ && byte == '\n') byte = next_byte();
  for (; byte != EOF && byte != '\n' && byte != '\r'; byte = next_byte()) {
    if (byte == 0) reject("it has a zero byte, so this is not a text file. Save the commands as UTF-8 text.");
    if (line.size() == longest)
      reject(fmt::format("it is longer than {} bytes, the most that Linux hands to a shell. Put it in a script.",
                         longest));
    line += static_cast<char>(byte);
  }
  after_carriage_return_ = byte == '\r';
  // Files that were joined with cat have a mark at each seam.
  while (line.starts_with(utf8_mark)) line.erase(0, utf8_mark.size());
  if (byte == EOF && line.ends_with(dos_end_of_file)) line.pop_back();
  if (byte == EOF && line.empty()) return std::nullopt;
  return line;
}

}  // namespace weft::detail::command
