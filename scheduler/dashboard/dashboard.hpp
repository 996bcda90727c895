#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/address.hpp"
#include "common/net/event_loop.hpp"
#include "scheduler/dashboard/logbook.hpp"
#include "scheduler/dashboard/timeline.hpp"

namespace weft::detail::dashboard {

/// What is kept for people to look at, beside the status.
struct History {
  Time started = Clock::now();
  Timeline timeline;
  Logbook logs;

  [[nodiscard]] double seconds_at(Time time) const { return to_seconds(time - started); }
};

/// The cluster at one moment. Any thread may call it, once, for the status as docs/dashboard.md lists it.
using Snapshot = std::function<Json()>;

/// The scheduler's HTTP port. It serves from one thread of its own, which takes no signals and sleeps unless asked.
/// It is made and destroyed on the scheduler's thread, or while that loop stands still.
class Dashboard {
 public:
  struct Settings {
    Address address;  ///< An empty host means every interface. If the port is taken, any free one will do.
    std::string token;
    std::string login_host{};
  };

  /// `describe` is called on `scheduler_loop`. With its snapshots, it takes at most a fiftieth of the time however many
  /// people ask. Throws Error if it cannot listen.
  Dashboard(EventLoop& scheduler_loop, const Settings& settings, const History& history,
            std::function<Snapshot()> describe);
  ~Dashboard();

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] const std::string& ssh_command() const { return ssh_command_; }
  /// What to open at the user's end of that tunnel. It carries the view key.
  [[nodiscard]] const std::string& link() const { return link_; }

 private:
  class Site;
  std::shared_ptr<Site> site_;
  std::uint16_t port_;
  std::string ssh_command_;
  std::string link_;
};

}  // namespace weft::detail::dashboard
