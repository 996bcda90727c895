#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "common/net/event_loop.hpp"
#include "common/protocol/connection_info.hpp"
#include "scheduler/autoscaling.hpp"

namespace weft::detail::scheduler {

class Server;

/// A scheduler that listens on a port. It belongs to one event loop and is used on that loop's thread. This is the
/// interface for the layers above, which keeps Server and its many headers out of their builds.
class Scheduler {
 public:
  struct Settings {
    std::string host{};  ///< Empty means every interface.
    PortRange ports{};
    bool tls = false;
    std::string dashboard_address{};  ///< "host:port", ":port" or "off". Empty means the scheduler's host, port 8787.
    std::string login_host{};         ///< The host in the ssh command for the dashboard. If empty, it is guessed.
    std::string report_file{};        ///< Empty means no report.
    std::string scheduler_file{};     ///< Empty means no scheduler file.
    std::string checkpoint_file{};    ///< Empty means no checkpoint.
    std::string run{};                ///< Identifies a launch of several ranks. See ConnectionInfo::run.
    std::string job{};                ///< The Slurm job that the scheduler runs in.
    Duration worker_ttl = std::chrono::seconds{30};  ///< A worker or supervisor that is silent this long is dropped.
    Duration idle_timeout{};                         ///< Shuts down after this long without tasks. Zero means never.
    Duration no_workers_timeout = std::chrono::minutes{10};  ///< A task that no worker can take fails after this long.
    /// If not zero, the cluster has a fixed size: this many supervisors, and no other will come.
    std::size_t supervisors = 0;
  };

  /// `ended` is called after `shutdown`, once the peers have been notified. Throws Error if the scheduler cannot
  /// listen, write the scheduler file or open the checkpoint.
  Scheduler(EventLoop& loop, const Settings& settings, std::function<void()> ended);
  ~Scheduler();

  [[nodiscard]] const ConnectionInfo& contact() const;
  /// `reason` completes the sentence "the cluster was shut down: ...".
  void shutdown(const std::string& reason);
  /// For a process that is about to die. Writes the report and flushes the checkpoint, within a few seconds.
  void save();
  /// Blocks until the results that are on their way to the checkpoint have been saved, which may take minutes, so that
  /// a later `shutdown` is quick. Unlike the other methods, it is called from another thread, while the loop runs.
  void await_checkpoint();

  // For the autoscaler.

  [[nodiscard]] WorkerDemand demand();
  void set_autoscaler_status(AutoscalerStatus status);
  /// Makes the job's workers drain and exit, including those that join later.
  void retire_job(const std::string& job);
  /// Sends a warning to the log and to every client.
  void warn(const std::string& text);

 private:
  EventLoop& loop_;
  bool has_checkpoint_;
  std::unique_ptr<Server> server_;
};

}  // namespace weft::detail::scheduler
