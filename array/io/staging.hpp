#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "array/api/format_support.hpp"
#include "array/io/file.hpp"

namespace weft::detail::arrays {

/// A temporary folder beside the target, NAME.partial-XXXXXX, in which a file or a store is built. The target changes
/// only on `commit`. The destructor removes the folder.
class StagingFolder {
 public:
  explicit StagingFolder(Path target);
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder();

  /// Where to build the file or store. Other names in the same folder are free for scratch files.
  [[nodiscard]] Path staged_path() const { return folder_ / "draft"; }
  /// Renames a file or folder ahead of `commit`, in a way that `roll_back` can undo.
  void rename(const Path& from, const Path& to);
  /// Moves the target into the folder, as `rename` does.
  void set_target_aside();
  /// Undoes the renames. If that fails, the folder stays, and the error names it.
  void roll_back();
  /// Moves what was built to the target, with the permissions of the file or store that it replaces.
  void commit();

 private:
  void swap_folders();

  Path target_;
  Path folder_;
  std::vector<std::pair<Path, Path>> renames_;  ///< From and to, oldest first.
  bool is_target_aside_ = false;
  /// Set while something that is to be replaced lies inside the folder, which must then not be removed.
  bool is_kept_ = false;
};

/// Writes a file that must not exist yet, and returns once the file is on stable storage.
void write_new_file(const Path& path, std::string_view bytes);

/// Rechunks an array whose chunks are narrow along the last axes. Writing those to one file in C order would take a
/// system call for every few elements.
[[nodiscard]] array::Array with_long_runs(const array::Array& array);

/// Calls `submit` to start a write task for each non-empty chunk, and waits for all the tasks or for the first error.
void write_chunks(const Client& client, const array::Array& array,
                  const std::function<Future<void>(const Box&, const Future<Block>&)>& submit);

}  // namespace weft::detail::arrays
