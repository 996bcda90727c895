#pragma once

#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "common/net/connection.hpp"
#include "common/protocol/codec.hpp"
#include "common/protocol/connection_info.hpp"

namespace weft::wire {
class Hello;
class Heartbeat;
class Welcome;
}  // namespace weft::wire

namespace weft::detail {

/// Which scheduler to connect to, and how long to wait for it.
struct ConnectOptions {
  /// The scheduler, if known. Otherwise `file` is read again before each try.
  std::optional<ConnectionInfo> connection_info{};
  std::string file{};
  /// If set, a scheduler file of another run is ignored as stale, and a closed port in a file of this run means that
  /// the run has ended.
  std::string run{};
  Duration connect_timeout{};  ///< How long to keep trying to connect.
  /// How long the scheduler may be silent. By default, its worker ttl.
  std::optional<Duration> silence_limit{};
};

/// A client's, worker's or supervisor's connection to the scheduler. It connects with retries, sends the Hello,
/// exchanges heartbeats, and calls `lost` once when the connection ends.
class SchedulerLink {
 public:
  struct Loss {
    enum class Kind : std::uint8_t { unreachable, refused, shutdown, broken };
    Kind kind;
    std::string reason;
  };

  struct Handlers {
    /// Fills in the Hello. It may throw Error, which counts as a refusal.
    std::function<void(wire::Hello&)> introduce;
    std::function<void(const wire::Welcome&)> welcomed;
    std::function<void(const wire::Envelope&, Decoder&)> message;
    std::function<void(const Loss&)> lost;
    std::function<void()> drained{};
    std::function<void(wire::Heartbeat&)> fill_heartbeat{};
  };

  /// Starts to connect on the event loop's next iteration.
  SchedulerLink(EventLoop& loop, ConnectOptions options, Handlers handlers);
  ~SchedulerLink();

  // These two are valid once `introduce` has been called.
  [[nodiscard]] const std::shared_ptr<Connection>& connection() const { return connection_; }
  [[nodiscard]] const ConnectionInfo& connection_info() const { return connection_info_; }
  void send(const wire::Envelope& envelope);
  /// Sends a heartbeat now, for figures that should not wait for the next regular one.
  void send_heartbeat();

  [[nodiscard]] bool is_welcomed() const { return welcomed_; }
  /// The scheduler's worker ttl. Valid once `welcomed` has been called.
  [[nodiscard]] Duration ttl() const { return ttl_; }

 private:
  void attempt();
  void retry(const std::string& why);
  void on_opened();
  void on_frame(Frame frame);
  void on_closed(const Connection::Ending& ending);
  void on_heartbeat_timer();
  void lose(Loss::Kind kind, const std::string& reason);

  EventLoop& loop_;
  ConnectOptions options_;
  Handlers handlers_;
  Timer retry_timer_;
  Timer heartbeat_timer_;
  Decoder decoder_;
  ConnectionInfo connection_info_;
  std::shared_ptr<Connection> connection_;
  std::set<std::string> addresses_tried_;
  std::size_t dials_ = 0;
  Time started_ = Clock::now();
  Duration next_warning_ = std::chrono::seconds{5};
  std::string refusal_;
  Duration ttl_ = std::chrono::seconds{30};
  Duration silence_{};
  Duration last_interval_ = std::chrono::seconds{1};
  std::clock_t cpu_time_at_heartbeat_ = 0;
  bool welcomed_ = false;
};

}  // namespace weft::detail
