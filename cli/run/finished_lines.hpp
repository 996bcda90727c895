#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "scheduler/checkpoint/row_index.hpp"
#include "scheduler/checkpoint/vault.hpp"

namespace weft::detail::command {

/// The commands that have succeeded, in a checkpoint. `weft run` keeps it itself, since the scheduler of a running
/// cluster may have none, and since a line's number and options must not be part of what names it.
class FinishedLines {
 public:
  /// Throws Error if the file is in use, or is not a checkpoint.
  explicit FinishedLines(const std::string& path);

  /// Names the next line of the file by its text and by how many equal ones came before it.
  [[nodiscard]] Key key_for_next(const std::string& text);
  /// What was noted when it succeeded, in an earlier run.
  [[nodiscard]] std::optional<std::string> find(const Key& key);
  void add(const Key& key, const std::string& note);

  /// Logs a failure and tries again later, so that a disk that is full for a while does not end the run.
  void save_if_due();
  /// Throws Error.
  void save();

 private:
  checkpoint::Vault vault_;
  checkpoint::RowIndex index_;
  std::uint32_t source_ = 1;
  checkpoint::Row last_row_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> times_seen_;
  std::vector<checkpoint::Record> unsaved_;
  Time next_save_{};
  bool in_trouble_ = false;
};

}  // namespace weft::detail::command
