#pragma once

#include <iconv.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "launch/config/settings.hpp"

namespace weft::detail::cli {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// An error that names a file and one of its lines.
[[nodiscard]] launch::UsageError line_error(const std::string& path, std::size_t line, const std::string& why);

/// Reads the lines of a text file as any editor may have saved it: with LF, CRLF or CR, and with or without a
/// byte-order mark. A file with the mark of UTF-16 is converted to UTF-8. The bytes of any other file pass unchanged.
/// A pipe or device may never end, so its size is limited. Every failure throws UsageError.
class TextFile {
 public:
  /// The path "-" means the standard input.
  explicit TextFile(std::string path);

  /// Returns the next line without its line end. Rejects a line that has a zero byte, or that is too long for a shell's
  /// argument which already has `earlier_bytes`.
  [[nodiscard]] std::optional<std::string> next_line(std::size_t earlier_bytes = 0);
  /// The number of the line that was read last, from 1.
  [[nodiscard]] std::size_t line_number() const { return line_number_; }
  /// Throws a UsageError that names the file and the current line.
  [[noreturn]] void reject(const std::string& why) const;

 private:
  struct CloseConverter {
    void operator()(iconv_t converter) const { ::iconv_close(converter); }
  };

  /// Appends the next block of the file to `raw_`.
  void read_block();
  /// Replaces `text_` with the next part of the file, which is empty only at the end.
  void refill();
  /// Returns the text that has not been consumed yet, after refilling if there is none.
  [[nodiscard]] std::string_view unread();
  [[noreturn]] void reject_as_endless(const std::string& limit) const;

  std::string path_;
  File file_;
  bool may_be_endless_ = false;
  std::uint64_t bytes_read_ = 0;
  std::unique_ptr<void, CloseConverter> from_utf16_;  ///< Null unless the file is UTF-16.
  std::string raw_;                                   ///< Read from the file, but not yet converted.
  std::string text_;                                  ///< Converted, and consumed up to `position_`.
  std::size_t position_ = 0;
  std::size_t line_number_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace weft::detail::cli
