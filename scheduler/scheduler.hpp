#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/event_loop.hpp"
#include "common/protocol/connection_info.hpp"
#include "scheduler/cluster/autoscaling.hpp"
#include "scheduler/server/settings.hpp"
#include "scheduler/status/run_ending.hpp"

namespace weft::detail::scheduler {

class Server;

/// A scheduler that listens on a port. It belongs to one event loop and is used on that loop's thread. This is the
/// interface for the layers above, which keeps Server and its many headers out of their builds.
class Scheduler {
 public:
  using Settings = ServerSettings;

  /// `ended` is called after `shutdown`, once the peers have been notified. Throws Error if the scheduler cannot
  /// listen, write the scheduler file or open the checkpoint.
  Scheduler(EventLoop& loop, const Settings& settings, std::function<void()> ended);
  ~Scheduler();

  [[nodiscard]] const ConnectionInfo& connection_info() const;
  /// Absolute, or empty if there is none. Any thread may call this.
  [[nodiscard]] const std::string& report_file() const;
  void shutdown(const RunEnding& ending);
  /// For a process that is about to die. Flushes the checkpoint, writes the report and tells the open pages. Calls
  /// `done` within a few seconds.
  void save(const RunEnding& ending, std::function<void()> done);
  /// Blocks until the results that are on their way to the checkpoint have been saved, which may take minutes, so that
  /// a later `shutdown` is quick. Unlike the other methods, it is called from another thread, while the loop runs.
  void await_checkpoint();
  /// For an owner that ends the workers before `shutdown`. Blocks, like `await_checkpoint`, until the report is written
  /// and the open pages know of the ending, both with what the workers still had to send.
  void await_conclusion(const RunEnding& ending);

  // For the autoscalers.

  [[nodiscard]] WorkerDemand demand(std::size_t pool);
  void set_autoscaler_status(AutoscalerStatus status);
  /// Makes the job's workers drain and exit, including those that join later. It does nothing if one of them has an
  /// actor that cannot move.
  void retire_job(const std::string& job);
  /// Sends a warning to the log and to every client.
  void warn(const std::string& text);

 private:
  EventLoop& loop_;
  bool has_checkpoint_;
  std::unique_ptr<Server> server_;
};

}  // namespace weft::detail::scheduler
