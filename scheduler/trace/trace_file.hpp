#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/os/file_descriptor.hpp"

namespace weft::detail::scheduler {

/// A JSON array in a file that stays readable whenever the process is killed, and when the disk fills. Calls block.
///
/// The file is the elements, then blanks, then the closing bracket. New elements overwrite blanks. A kill can cut a
/// write short only at the end of a page, and no element crosses one. The bracket is missing only between the two
/// one-byte writes that move it, and the Trace Event format allows that.
class TraceFile {
 public:
  static constexpr std::size_t page_size = 4096;
  static constexpr std::size_t max_element_size = page_size - 8;

  /// Replaces the file by an array of this one element. Throws Error if the file cannot be written, is in use, or holds
  /// something that does not start as this array will.
  TraceFile(std::string path, std::string_view first_element);

  /// Appends an element for each line, or none of them. Throws Error. A page stays free unless `is_last_resort`, so
  /// that there is room to say that the disk is full.
  void append(std::string_view lines, bool is_last_resort = false);
  /// Removes the blanks at the end, and unlocks the file. Throws Error.
  void trim();
  /// The bytes up to the end of the last element.
  [[nodiscard]] std::uint64_t size() const { return end_; }

 private:
  void open(const std::string& signature);
  void grow_to(std::uint64_t wanted);
  void move_bracket(std::uint64_t to);
  void write_at(std::uint64_t offset, std::string_view bytes);
  [[noreturn]] void fail(std::string_view why) const;

  std::string path_;
  FileDescriptor file_;
  std::uint64_t end_ = 0;
  std::uint64_t bracket_ = 0;
};

}  // namespace weft::detail::scheduler
