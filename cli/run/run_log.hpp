#pragma once

#include <set>
#include <string>

#include "cli/run/line_task.hpp"
#include "client/api/progress_display.hpp"

namespace weft::detail::command {

/// Makes a new folder in `parent` for one run of this file, and returns its absolute path. Throws Error.
[[nodiscard]] std::string make_run_folder(const std::string& parent, const std::string& command_file);

/// Tells the user how each line ended: all of them in the run's lines.tsv, and the failures on standard error too.
class RunLog {
 public:
  /// Throws Error.
  RunLog(std::string folder, std::size_t total);

  /// `stem` is that of its output files, or empty if it has none.
  void note(const Line& line, const LineOutcome& outcome, const std::string& stem);
  void note_skipped(const Line& line, const std::string& stem);
  void show_progress();
  /// Says how the run went, however far it came. True if every line has succeeded and is in the table.
  [[nodiscard]] bool conclude();

 private:
  void add_row(const Line& line, const char* result, const std::string& how, const std::string& stem);
  void flush_table();

  std::string folder_;
  File table_;
  int table_error_ = 0;
  Progress progress_;
  ProgressDisplay display_;
  std::set<std::size_t> first_failures_;
  std::string last_detail_;
  int details_shown_ = 0;
};

}  // namespace weft::detail::command
