#pragma once

#include <string>

#include "common/os/file_descriptor.hpp"

namespace weft::detail {

/// A folder that only this user can enter, for the files of one worker process. A lock in it shows that the process
/// lives.
class SpillFolder {
 public:
  /// Makes it under `place`. Throws std::system_error.
  explicit SpillFolder(const std::string& place);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return folder_.get(); }
  /// Removes it with its files. Safe in a signal handler.
  void remove() const;

 private:
  std::string path_;
  FileDescriptor folder_;
  FileDescriptor lock_;
};

/// Removes the folders under `place` that workers of this user and host had when they died, and returns their number.
/// A process must not call it once it has a folder of its own there, which it would take for a dead one's.
int sweep_spill_folders(const std::string& place);

}  // namespace weft::detail
