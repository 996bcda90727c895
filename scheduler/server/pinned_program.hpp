#pragma once

#include <filesystem>
#include <string>

#include "common/os/file_descriptor.hpp"

namespace weft::detail::scheduler {

/// Keeps one build of a client's executable for workers to run, as a hidden hard link in the same folder. A rebuild
/// replaces the executable but not the link. So workers that start late still get this build, and workers that are
/// running on other NFS clients do not lose their file.
class PinnedProgram {
 public:
  /// Opens the executable, and removes the links that dead schedulers left in its folder. Only `pin` makes a link.
  explicit PinnedProgram(const std::string& path);
  PinnedProgram(PinnedProgram&&) = default;
  ~PinnedProgram();

  /// Makes the link unless it exists, and returns its path. If it cannot be made, returns the executable's own path.
  std::string pin();

 private:
  [[nodiscard]] bool link_original() const;
  [[nodiscard]] bool copy_held_file();

  std::filesystem::path original_;
  std::filesystem::path hidden_;
  FileDescriptor file_;
};

}  // namespace weft::detail::scheduler
