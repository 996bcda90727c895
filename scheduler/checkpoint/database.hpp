#pragma once

#include <optional>
#include <vector>

#include "scheduler/checkpoint/lease.hpp"
#include "scheduler/checkpoint/tables.hpp"
#include "scheduler/checkpoint/value_files.hpp"

namespace weft::detail::checkpoint {

/// A checkpoint that this process alone may write: its lease, its tables and its value files. Every call blocks.
class Database {
 public:
  /// Opens or creates the checkpoint. Throws Error if the file is in use, is damaged, is not a checkpoint or cannot be
  /// written.
  explicit Database(const Paths& paths, LeaseTimes times = {});
  ~Database();

  [[nodiscard]] const Paths& paths() const { return paths_; }
  [[nodiscard]] Tables& tables() { return tables_.value(); }
  [[nodiscard]] const ValueFiles& files() const { return files_.value(); }

  /// Visits each result and removes the value files that belong to no result. Returns the rows whose files are missing.
  std::vector<Row> scan_and_clean(const std::function<void(const Record&)>& visit);
  /// Confirms the lease and calls ValueFiles::write. Any thread may call it.
  void write_file(const Record& record, const std::atomic<bool>& cancelled);
  /// Confirms the lease and calls Tables::commit. The value files of `added` must have been written. Those of `removed`
  /// are deleted.
  void commit(std::span<const Record> added, std::span<const Record> removed, const Sources& sources,
              const LabelNotes& notes = {});

 private:
  Paths paths_;
  Lease lease_;
  std::optional<Tables> tables_;
  std::optional<ValueFiles> files_;
};

}  // namespace weft::detail::checkpoint
