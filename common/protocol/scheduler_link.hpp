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

/// Which scheduler to reach, and how long to bear with it.
struct ConnectOptions {
  std::optional<ConnectionInfo> contact{};  ///< If known. Otherwise `file` is read again before each try.
  std::string file{};
  std::string run{};  ///< If set, a file of another run is stale, and one of this run whose port is closed is its end.
  Duration patience{};  ///< How long to keep trying.
  /// How long the scheduler may be silent. By default, its worker ttl.
  std::optional<Duration> silence_limit{};
};

/// One connection to the scheduler: it finds it, greets it, exchanges heartbeats, and says once how that ended.
class SchedulerLink {
 public:
  struct Loss {
    enum class Kind : std::uint8_t { unreachable, refused, shutdown, broken };
    Kind kind;
    std::string reason;
  };

  struct Handlers {
    /// May throw Error, which counts as a refusal.
    std::function<void(wire::Hello&)> introduce;
    std::function<void(const wire::Welcome&)> welcomed;
    std::function<void(const wire::Envelope&, Decoder&)> message;
    std::function<void(const Loss&)> lost;
    std::function<void()> drained{};
    std::function<void(wire::Heartbeat&)> fill_heartbeat{};
  };

  /// Starts on the loop's next turn.
  SchedulerLink(EventLoop& loop, ConnectOptions destination, Handlers handlers);
  ~SchedulerLink();

  // From `introduce` on.
  [[nodiscard]] const std::shared_ptr<Connection>& connection() const { return connection_; }
  [[nodiscard]] const ConnectionInfo& contact() const { return contact_; }
  void send(const wire::Envelope& envelope);
  /// An extra one, for vitals that should not wait for the next.
  void send_heartbeat();

  /// The scheduler's worker ttl, from `welcomed` on.
  [[nodiscard]] Duration ttl() const { return ttl_; }

 private:
  void attempt();
  void retry(const std::string& why);
  void on_opened();
  void on_frame(Frame frame);
  void on_closed(const Connection::Ending& ending);
  void beat();
  void lose(Loss::Kind kind, const std::string& reason);

  EventLoop& loop_;
  ConnectOptions destination_;
  Handlers handlers_;
  Timer retry_timer_;
  Timer beat_timer_;
  Decoder decoder_;
  ConnectionInfo contact_;
  std::shared_ptr<Connection> connection_;
  std::set<std::string> addresses_tried_;
  std::size_t dials_ = 0;
  Time started_ = Clock::now();
  Duration next_complaint_ = std::chrono::seconds{5};
  std::string refusal_;
  Duration ttl_ = std::chrono::seconds{30};
  Duration silence_{};
  Duration last_interval_ = std::chrono::seconds{1};
  std::clock_t cpu_time_at_beat_ = 0;
  bool welcomed_ = false;
};

}  // namespace weft::detail
