#pragma once

#include <set>
#include <string>

#include "cli/run/line_task.hpp"
#include "client/api/progress_display.hpp"

namespace weft::detail::cli {

/// Makes a new folder in `parent` for one run of this file, and returns its absolute path. Throws Error.
[[nodiscard]] std::string make_run_folder(const std::string& parent, const std::string& command_file);

/// Tells the user how each command ended: every command in the run's lines.tsv, and failures on standard error too.
class RunLog {
 public:
  /// Throws Error.
  RunLog(std::string folder, std::size_t total);

  /// `stem` is the path of the command's output files without their suffix, or empty if it has none.
  void record(const Line& line, const LineOutcome& outcome, const std::string& stem);
  void record_skipped(const Line& line, const std::string& stem);
  /// Notes that the commands below the `#weft wait` in this line will not start.
  void record_stop_at(std::size_t wait_line) { stopped_at_ = wait_line; }
  [[nodiscard]] bool has_failures() const { return progress_.failed != 0; }
  void show_progress();
  /// Prints the totals, even of an unfinished run. Returns whether every command has succeeded and is in lines.tsv.
  [[nodiscard]] bool print_summary();

 private:
  void add_row(const Line& line, const char* result, const std::string& summary, const std::string& stem);
  void flush_table();

  std::string folder_;
  File table_;
  /// The errno of the last failed write to lines.tsv, or zero.
  int table_error_ = 0;
  client::Progress progress_;
  client::ProgressDisplay display_;
  /// The lowest line numbers among the failures, for the summary.
  std::set<std::size_t> first_failures_;
  /// The last error output that was shown. An equal one is not shown again.
  std::string last_detail_;
  int details_shown_ = 0;
  /// The line of the `#weft wait` at which the run stopped, or zero.
  std::size_t stopped_at_ = 0;
};

}  // namespace weft::detail::cli
