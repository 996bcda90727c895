#pragma once

#include <string>
#include <string_view>

#include <weft/error.hpp>

/// The files of a checkpoint, and what can go wrong with them. docs/checkpoints.md describes the format.
namespace weft::detail::checkpoint {

/// A failure to read or write a checkpoint. The kind says whether trying again can help.
class StorageError : public Error {
 public:
  enum class Kind {
    transient,  ///< A retry may succeed, for example once a full disk has space again.
    damaged,
    lock_lost,  ///< This process may no longer write the file: it has lost the lock, or the file was replaced.
  };

  StorageError(Kind of_kind, const std::string& text) : Error{text}, kind{of_kind} {}

  Kind kind;
};

/// The paths of the files that make up one checkpoint.
struct Paths {
  /// Makes the name absolute and follows links, so that every name of a checkpoint leads to one lock.
  explicit Paths(const std::string& name);

  std::string file;
  std::string journal;
  std::string lock;
  std::string values;  ///< The folder of large values.
};

/// The error for a failed system call. `action` is a verb, such as "write".
[[nodiscard]] StorageError system_failure(const char* action, const std::string& path, int error_number);
/// The error for a damaged checkpoint.
[[nodiscard]] StorageError damage_error(const std::string& file, std::string_view evidence);

/// These throw StorageError, naming `path`. `read_fully` returns less than `size` only at the end of the file.
void write_fully(int descriptor, std::string_view bytes, const std::string& path);
[[nodiscard]] std::size_t read_fully(int descriptor, char* target, std::size_t size, const std::string& path);
/// Calls fsync on a file or a folder.
void sync_to_disk(const std::string& path);

/// Whether a process has a kernel lock on the file. Some file systems show only this node's locks, or none.
[[nodiscard]] bool is_locked(const std::string& path);
/// Whether the file exists and its file system supports kernel locks.
[[nodiscard]] bool can_lock(const std::string& path);

}  // namespace weft::detail::checkpoint
