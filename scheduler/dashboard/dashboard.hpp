#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/address.hpp"
#include "common/net/event_loop.hpp"
#include "scheduler/dashboard/history/history.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// A copy of the cluster's state at one moment. Calling it builds the status JSON. Any thread may call it, once.
using Snapshot = std::function<Json()>;

/// Has a worker sample its stacks for so long. Returns false if no worker has that name.
using StartProfile = std::function<bool(const std::string& worker, Duration)>;

/// Serves the page, the JSON API and the metrics over HTTP, on one thread of its own that takes no signals and sleeps
/// between requests. Construct and destroy it on the scheduler's thread, or while the scheduler's loop is not running.
class Dashboard {
 public:
  struct Settings {
    Address address;           ///< An empty host means every interface. If the port is taken, a free port is used.
    std::string token;         ///< The cluster's token.
    std::string login_host{};  ///< For the ssh command; see Route.
  };

  /// `take_snapshot` and `start_profile` are called on `scheduler_loop`. Snapshots take at most a fiftieth of the time,
  /// however many requests arrive. Throws Error if the dashboard cannot listen.
  Dashboard(EventLoop& scheduler_loop, const Settings& settings, const History& history,
            std::function<Snapshot()> take_snapshot, StartProfile start_profile = {});
  ~Dashboard();

  [[nodiscard]] std::uint16_t port() const { return port_; }
  /// The command that opens a tunnel from the user's machine to the dashboard.
  [[nodiscard]] const std::string& ssh_command() const { return ssh_command_; }
  /// The URL of the page at the user's end of the ssh tunnel. It includes the view key.
  [[nodiscard]] const std::string& link() const { return link_; }

  /// Hands a worker's encoded StackProfile to the requests that wait for it.
  void add_profile(const std::string& worker, const std::string& samples);

  /// Whether a page is open.
  [[nodiscard]] bool is_watched() const;
  /// Sends the run's last status, stream and log to the open pages. Waits for that, but for at most a second.
  void announce_ending(const Json& status);

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
  std::uint16_t port_;
  std::string ssh_command_;
  std::string link_;
};

}  // namespace weft::detail::dashboard
