#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

namespace weft::detail::command {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Reads the lines of a file as any editor may have saved it: with LF, CRLF or CR, and after a byte-order mark in
/// UTF-8 or UTF-16. Bytes that are not UTF-8 pass unchanged. What fails throws UsageError.
class TextFile {
 public:
  /// "-" is the standard input.
  explicit TextFile(std::string path);

  /// Without its end. It is refused if it has a zero byte, or more than `longest` bytes.
  [[nodiscard]] std::optional<std::string> next_line(std::size_t longest);
  /// Of the line that was read last.
  [[nodiscard]] std::size_t line_number() const { return line_number_; }
  [[noreturn]] void reject(const std::string& why) const;

 private:
  enum class Encoding { bytes, utf16_little, utf16_big };

  int next_byte();
  int next_utf16_unit();

  std::string path_;
  File file_;
  Encoding encoding_ = Encoding::bytes;
  std::string decoded_;  // And not yet read, last first.
  std::size_t line_number_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace weft::detail::command
