#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "scheduler/checkpoint/database.hpp"
#include "scheduler/checkpoint/row_index.hpp"

namespace weft::detail::cli {

/// A checkpoint of the commands that have succeeded. `weft run` keeps this checkpoint itself, since the scheduler of a
/// running cluster may have none, and since a command's key must not depend on its line number or options.
class LineCheckpoint {
 public:
  /// Throws Error if the file is in use, or is not a checkpoint.
  explicit LineCheckpoint(const std::string& path);

  /// Returns the key of the file's next command, made from its text and the number of equal commands before it.
  [[nodiscard]] checkpoint::Key key_for_next(const std::string& text);
  /// If the command succeeded in an earlier run, returns the `output_stem` that was added for it.
  [[nodiscard]] std::optional<std::string> find(const checkpoint::Key& key);
  void add(const checkpoint::Key& key, const std::string& output_stem);

  /// Saves, unless the last save was too recent. A failure is logged and retried later, so that a disk that is full for
  /// a while does not end the run.
  void save_if_due();
  /// Throws Error.
  void save();

 private:
  checkpoint::Database database_;
  checkpoint::RowIndex index_;
  /// The id of `weft run` among the checkpoint's sources of results.
  std::uint32_t source_ = 1;
  checkpoint::Row last_row_;
  /// How often each command has occurred so far, by the hash of its text.
  absl::flat_hash_map<std::uint64_t, std::uint32_t> times_seen_;
  std::vector<checkpoint::Record> unsaved_;
  Time next_save_{};
  bool last_save_failed_ = false;
};

}  // namespace weft::detail::cli
