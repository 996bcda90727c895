#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "array/io/file.hpp"

struct zip;

namespace weft::detail::arrays {

/// Where a member's bytes lie in a zip archive.
struct ZipEntry {
  std::uint64_t start = 0, stored_size = 0, size = 0;
  std::uint32_t crc = 0;
  bool is_deflated = false;
};

/// The table of contents of a zip archive, as libzip reads it. It holds no open file, and any thread may use it.
class ZipDirectory {
 public:
  /// Throws Error if the file is not a whole zip archive.
  explicit ZipDirectory(const File& file);
  ZipDirectory(const ZipDirectory&) = delete;
  ZipDirectory& operator=(const ZipDirectory&) = delete;
  ~ZipDirectory();

  /// The number of each member, by name.
  [[nodiscard]] const std::map<std::string, std::uint64_t>& members() const { return members_; }
  /// `file` is the same archive. Throws Error for a member that is encrypted, or neither stored nor deflated.
  [[nodiscard]] ZipEntry entry(const File& file, std::uint64_t number) const;

 private:
  struct Input;

  mutable std::mutex mutex_;  ///< Guards `input_` and `archive_`.
  std::unique_ptr<Input> input_;
  ::zip* archive_ = nullptr;
  std::map<std::string, std::uint64_t> members_;
};

}  // namespace weft::detail::arrays
