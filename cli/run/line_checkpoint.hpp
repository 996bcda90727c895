#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "cli/run/command_file.hpp"
#include "scheduler/checkpoint/database.hpp"
#include "scheduler/checkpoint/row_index.hpp"

namespace weft::detail::cli {

/// Makes the checkpoint's key of each command from its text, the number of equal commands before it in its stage, and
/// the commands of all earlier stages. So a command is a new one once the work that it builds on has changed.
class LineKeys {
 public:
  /// Takes the file's commands in order.
  [[nodiscard]] checkpoint::Key next(const Line& line);

 private:
  std::size_t wait_line_ = 0;
  /// A hash of the commands of the earlier stages. Zero in the first stage.
  std::uint64_t earlier_stages_ = 0;
  /// The sum of the keys of this stage so far, which does not depend on the commands' order.
  std::uint64_t this_stage_ = 0;
  /// How often each command has occurred in this stage, by the hash of its text.
  absl::flat_hash_map<std::uint64_t, std::uint32_t> times_seen_;
};

/// A checkpoint of the commands that have succeeded. `weft run` keeps this checkpoint itself, since the scheduler of a
/// running cluster may have none, and since a command's key must not depend on its line number or options.
class LineCheckpoint {
 public:
  enum class Access {
    write,
    read_only,  ///< Makes no file and takes no lock. Only `look_up` may be called.
  };
  struct Entry {
    checkpoint::Key key{};
    /// Set if the command is to be skipped: the `output_stem` that an earlier run added for it.
    std::optional<std::string> earlier_output{};
  };

  /// Throws Error if the file is not a checkpoint, or is to be written and is in use.
  LineCheckpoint(const std::string& path, Access access);

  /// Takes the file's commands in order. Once a command is to run, none of a later stage is skipped.
  [[nodiscard]] Entry look_up(const Line& line);
  void add(const checkpoint::Key& key, const std::string& output_stem);

  /// Saves, unless the last save was too recent. A failure is logged and retried later, so that a disk that is full for
  /// a while does not end the run.
  void save_if_due();
  /// Like `save_if_due`, however recent the last successful save was.
  void save_promptly();
  /// Throws Error.
  void save();

 private:
  [[nodiscard]] std::optional<std::string> find(const checkpoint::Key& key);

  std::optional<checkpoint::Database> database_;        // With `Access::write`.
  std::optional<checkpoint::Tables> read_only_tables_;  // With `Access::read_only`, if the file has any.
  checkpoint::Tables* tables_ = nullptr;                // Those of either, or null.
  checkpoint::RowIndex index_;
  LineKeys keys_;
  /// The `wait_line` of the first command that was not skipped.
  std::optional<std::size_t> first_stage_to_run_;
  /// The id of `weft run` among the checkpoint's sources of results.
  std::uint32_t source_ = 1;
  checkpoint::Row last_row_ = 0;
  std::vector<checkpoint::Record> unsaved_;
  Time next_save_{};
  bool last_save_failed_ = false;
};

}  // namespace weft::detail::cli
