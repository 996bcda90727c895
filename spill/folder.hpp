#pragma once

#include <string>

#include "common/os/file_descriptor.hpp"

namespace weft::detail::spill {

/// A folder for the spill files of one process, which only this user can enter. A locked file in it shows that
/// the process is alive.
class SpillFolder {
 public:
  /// Creates the folder inside `directory`. Throws std::system_error.
  explicit SpillFolder(const std::string& directory);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return folder_.get(); }
  /// Removes the folder and its files. Safe in a signal handler.
  void remove() const;

 private:
  std::string path_;
  FileDescriptor folder_;
  FileDescriptor lock_;
};

/// Removes the spill folders in `directory` that dead processes of this user and host left behind, and returns their
/// number.
int remove_stale_folders(const std::string& directory);

}  // namespace weft::detail::spill
