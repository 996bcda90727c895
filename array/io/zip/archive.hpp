#pragma once

#include <memory>
#include <vector>

#include "array/io/file.hpp"

namespace weft::detail::arrays {

class ZipDirectory;

/// An open zip archive. Copies are cheap, and any thread may use it. A process remembers the tables of contents of the
/// last few archives, so that opening one again for each task costs little.
class ZipArchive {
 public:
  /// An archive, and the rest of a path that leads into it. `inner` is empty for the path of the archive itself.
  struct Place;
  /// Returns nothing unless the path is that of a zip archive or leads into one, as "data.zip/group/x" does.
  [[nodiscard]] static std::optional<Place> find(const Path& path);

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] bool has(const std::string& name) const;
  /// The names of the members and folders directly inside `folder`, which is empty or ends in a slash.
  [[nodiscard]] std::vector<std::string> names_in(const std::string& folder, std::size_t limit) const;
  /// Returns null if there is no such member. The result is for one thread.
  [[nodiscard]] std::unique_ptr<Readable> open(const std::string& name) const;
  [[nodiscard]] bool is_deflated(const std::string& name) const;

 private:
  ZipArchive(Path path, File file);

  Path path_;
  std::shared_ptr<const File> file_;
  std::shared_ptr<const ZipDirectory> directory_;
};

struct ZipArchive::Place {
  ZipArchive archive;
  std::string inner;
};

}  // namespace weft::detail::arrays
