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
class LightPeers {
 public:
  explicit LightPeers(weft::detail::ConnectionInfo scheduler);
  ~LightPeers();

  /// Each asks for `window` tasks at a time. Returns once all have joined.
  void add_workers(std::size_t count, std::uint32_t window);
  /// Closes the connections of every `nth` worker.
  void drop_workers(std::size_t nth);
  /// Makes every `nth` worker say nothing more, as when its node loses power.
  void mute_workers(std::size_t nth);
  /// Paused workers keep what they are given, and report it when they resume.
  void pause(bool paused);

  /// Has the client submit this many more, with at most `ahead` unfinished. It drops each future as it finishes.
  void submit(std::uint64_t count, std::uint64_t ahead);
  /// Returns once the scheduler has read all that the client is to submit.
  void await_submits();
  /// Closes the client's connection, and opens another.
  void replace_client();
  /// The scheduler's, as JSON.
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
    std::uint64_t received = 0;
    bool muted = false;
    std::vector<weft::detail::Result> results{};
  };

  void connect(Peer& peer, const weft::wire::Envelope& hello);
  void take(Peer& peer, weft::detail::Frame frame);
  void take_results(const weft::detail::Orders& orders);
  void report(Peer& worker);
  void top_up();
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
  std::string failure_;

  std::uint64_t wanted_ = 0;
  std::uint64_t ahead_ = 0;
  std::uint64_t submitted_ = 0;
  std::uint64_t assigned_ = 0;
  std::uint64_t finished_ = 0;
};

}  // namespace bench
