#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "common/net/connection.hpp"
#include "common/protocol/codec.hpp"
#include "common/protocol/connection_info.hpp"

namespace bench {

/// One client and many workers that speak the real protocol over real sockets, on one thread. A worker runs nothing: it
/// reports each task as done, with its argument for a value, and sends a heartbeat every second.
class FakePeers {
 public:
  explicit FakePeers(weft::detail::ConnectionInfo scheduler);
  ~FakePeers();

  /// Adds workers that each accept `window` tasks at a time. Returns once all have joined.
  void add_workers(std::size_t count, std::uint32_t window);
  /// Closes the connections of every `nth` worker.
  void drop_workers(std::size_t nth);
  /// Makes every `nth` worker stop sending, as when its node loses power.
  void mute_workers(std::size_t nth);
  /// Paused workers hold back the results of their tasks, and report them when they resume.
  void pause(bool paused);

  /// Makes the client submit `count` more tasks, at most `max_unfinished` at a time. It releases each finished task.
  void submit(std::uint64_t count, std::uint64_t max_unfinished);
  /// Returns once the scheduler has received every task that `submit` asked for.
  void await_submits();
  /// Closes the client's connection, and opens another.
  void replace_client();
  /// Fetches the scheduler's status, as JSON.
  [[nodiscard]] std::string status();
  /// Handles messages until the condition holds. Throws if a connection is lost, or a result is wrong.
  void run_until(const std::function<bool()>& condition);

  [[nodiscard]] std::uint64_t assigned() const { return assigned_; }
  [[nodiscard]] std::uint64_t finished() const { return finished_; }

 private:
  struct Peer {
    std::shared_ptr<weft::detail::Connection> connection{};
    weft::detail::PeerId id{};
    std::uint32_t window = 0;
    std::uint64_t received = 0;  ///< The tasks assigned to this worker so far.
    bool muted = false;
    std::vector<weft::detail::Result> results{};  ///< Results that are not yet reported.
  };

  void connect(Peer& peer, const weft::wire::Envelope& hello);
  void on_frame(Peer& peer, weft::detail::Frame frame);
  void on_results(const weft::detail::Orders& orders);
  void report(Peer& worker);
  void submit_more();
  void tick();

  weft::detail::ConnectionInfo scheduler_;
  weft::detail::EventLoop loop_;
  weft::detail::Timer timer_{loop_, [this] { tick(); }};
  weft::detail::Encoder encoder_;
  weft::detail::Decoder decoder_;
  weft::detail::Report report_;
  Peer client_;
  std::deque<Peer> workers_;
  std::size_t joined_ = 0;
  std::size_t ticks_ = 0;
  bool paused_ = false;
  std::optional<std::string> reply_;
  std::string failure_;  ///< The error that `run_until` throws, or empty.

  std::uint64_t submit_target_ = 0;
  std::uint64_t max_unfinished_ = 0;
  std::uint64_t submitted_ = 0;
  std::uint64_t assigned_ = 0;
  std::uint64_t finished_ = 0;
};

}  // namespace bench
