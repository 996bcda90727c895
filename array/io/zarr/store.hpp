#pragma once

#include "array/io/zip/archive.hpp"

namespace weft::detail::arrays {

/// The folder of a Zarr array or group, for reading. It is on the file system or in a zip archive, and need not exist.
class Store {
 public:
  /// A zip archive that holds one folder and nothing else stands for that folder.
  [[nodiscard]] static Store at(const Path& path);
  /// Does not look for a zip archive.
  [[nodiscard]] static Store folder(Path path) { return Store{std::move(path), std::nullopt}; }

  /// The path, which may lead through a zip archive.
  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] bool is_zipped() const { return archive_.has_value(); }
  [[nodiscard]] bool exists() const;
  [[nodiscard]] Store child(const std::string& name) const { return Store{path_ / name, archive_}; }
  [[nodiscard]] Store parent() const;

  [[nodiscard]] bool has(const std::string& key) const;
  /// Returns null if there is no such file.
  [[nodiscard]] std::unique_ptr<Readable> open(const std::string& key) const;
  /// The names of up to `limit` arrays and groups directly inside, sorted.
  [[nodiscard]] std::vector<std::string> members(std::size_t limit) const;

 private:
  Store(Path path, std::optional<ZipArchive> archive) : path_{std::move(path)}, archive_{std::move(archive)} {}
  [[nodiscard]] std::string name_in_archive(const std::string& key) const;

  Path path_;
  std::optional<ZipArchive> archive_;
};

}  // namespace weft::detail::arrays
