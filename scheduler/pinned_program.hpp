#pragma once

#include <filesystem>
#include <string>

#include "common/os/file_descriptor.hpp"

namespace weft::detail {

/// Keeps one build of a client's program for workers to run, under a hidden name beside it. A rebuild replaces the
/// program's name, but not that one, so late workers still get this build, and running ones on other NFS clients keep
/// their file.
class PinnedProgram {
 public:
  /// Holds the file open, and removes the hidden names that dead schedulers left in its folder. It makes none yet.
  explicit PinnedProgram(const std::string& path);
  PinnedProgram(PinnedProgram&&) = default;
  ~PinnedProgram();

  /// Makes the hidden name unless it exists, and returns it. Where none can be made, returns the program's own path.
  std::string pin();

 private:
  [[nodiscard]] bool link_original() const;
  [[nodiscard]] bool copy_held_file();

  std::filesystem::path original_;
  std::filesystem::path hidden_;
  FileDescriptor file_;
};

}  // namespace weft::detail
