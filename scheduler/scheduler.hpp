#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/event_loop.hpp"
#include "common/protocol/connection_info.hpp"
#include "scheduler/supply.hpp"

namespace weft::detail {

class Server;

/// A scheduler that listens on a port. It lives on one loop, and is used on that loop's thread.
class Scheduler {
 public:
  struct Settings {
    std::string host{};  ///< Empty: every interface.
    PortRange ports{};
    bool tls = false;
    std::string dashboard_address{};  ///< "host:port", ":port" or "off". Empty: its own host and port 8787.
    std::string login_host{};         ///< For the ssh line. Empty: a guess.
    std::string report_file{};        ///< Empty: none.
    std::string scheduler_file{};     ///< Empty: none.
    std::string checkpoint_file{};    ///< Empty: none.
    std::string run{};
    std::string job{};  ///< The Slurm job that it runs in.
    Duration worker_ttl = std::chrono::seconds{30};
    Duration idle_timeout{};  ///< Zero: off.
    Duration no_workers_timeout = std::chrono::minutes{10};
    /// If not zero, this many supervisors make up the whole cluster, and no other will come.
    std::size_t supervisors = 0;
  };

  /// `ended` is called after `shutdown`, once the peers have been told. Throws Error if it cannot listen, write its
  /// file or open its checkpoint.
  Scheduler(EventLoop& loop, const Settings& settings, std::function<void()> ended);
  ~Scheduler();

  [[nodiscard]] const ConnectionInfo& contact() const;
  /// `reason` completes "the cluster was shut down: ...".
  void shutdown(const std::string& reason);
  /// For a process that is about to die: writes the report, and what the checkpoint has been given, within seconds.
  void save();
  /// The one method for other threads than the loop's, which must be running. Blocks until the checkpoint has the
  /// results that are on their way to it, which may take minutes, so that `shutdown` will be quick.
  void await_checkpoint();

  // For whatever keeps worker jobs coming.
  [[nodiscard]] Usage usage();
  void set_supply(Supply supply);
  /// The job's workers drain and exit, those that join later too.
  void retire_job(const std::string& job);
  /// Tells the log and every client.
  void warn(const std::string& text);

 private:
  EventLoop& loop_;
  bool has_checkpoint_;
  std::unique_ptr<Server> server_;
};

}  // namespace weft::detail
