#pragma once

#include <condition_variable>
#include <mutex>

#include "cli/run/line_checkpoint.hpp"
#include "cli/run/resource_queue.hpp"
#include "cli/run/run_log.hpp"

namespace weft::detail::cli {

/// Submits a file's commands, stage by stage and a window at a time, and records each outcome in the log and the
/// checkpoint.
class Runner {
 public:
  /// `checkpoint` may be null. Throws Error.
  Runner(Client client, CommandFile& file, LineCheckpoint* checkpoint, RunPaths paths);

  /// Returns whether every command has succeeded. Throws Error, after the summary, if the run could not go on.
  [[nodiscard]] bool run();

 private:
  struct PendingLine {
    Line line;
    checkpoint::Key key;
  };
  struct SubmittedLine : PendingLine {
    Future<LineOutcome> future;
  };
  /// Wakes the runner when a command that holds some of the run's resources ends.
  struct Wakeup {
    std::mutex mutex;
    std::condition_variable changed;
    bool is_due = false;
  };

  [[nodiscard]] std::size_t unfinished() const { return in_flight_.size() + held_back_.size(); }
  void submit_more();
  [[nodiscard]] bool enter_stage_of(const Line& line);
  void accept(Line line);
  void submit(PendingLine pending);
  void await_progress();
  void collect_finished();
  void record_outcome(const SubmittedLine& submitted, const LineOutcome& outcome);

  Client client_;
  CommandFile& file_;
  LineCheckpoint* checkpoint_;
  RunPaths paths_;
  RunLog log_;
  /// The first command of the file that has not been accepted yet.
  std::optional<Line> next_;
  /// The `wait_line` of the stage that is running.
  std::size_t stage_ = 0;
  ResourceQueue<PendingLine> held_back_;
  std::vector<SubmittedLine> in_flight_;
  std::size_t unfinished_bytes_ = 0;
  // Shared with callbacks, which may outlive the runner.
  std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
};

}  // namespace weft::detail::cli
