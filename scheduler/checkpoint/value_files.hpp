#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/checkpoint/files.hpp"
#include "scheduler/checkpoint/record.hpp"

namespace weft::detail::checkpoint {

/// The large values of one checkpoint, each in a file. Any thread may use it. A method that fails throws StorageError.
class ValueFiles {
 public:
  /// The folder is named after the checkpoint's `id`, so that a new checkpoint never deletes the files of an earlier
  /// one with the same path.
  ValueFiles(const Paths& paths, const std::string& id) : parent_{paths.values}, folder_{parent_ + "/" + id} {}

  /// Returns once the record's value is on the disk. If it fails, or `cancelled` becomes true, it leaves no file.
  void write(const Record& record, const std::atomic<bool>& cancelled) const;
  /// Syncs the folder. Call it after writing files and before committing their rows.
  void sync_folder() const;
  /// Returns nothing if the file is missing or does not match the checksum.
  [[nodiscard]] std::optional<Value> read(const Record& record) const;
  void remove(Row row) const;

  /// Removes every file but those of `rows`, which are sorted, and returns the rows that have none.
  std::vector<Row> keep_only(const std::vector<Row>& rows) const;
  /// The folders that earlier checkpoints with the same path have left.
  [[nodiscard]] std::vector<std::string> leftovers() const;

 private:
  [[nodiscard]] std::string path_of(Row row) const;

  std::string parent_;
  std::string folder_;
};

}  // namespace weft::detail::checkpoint
