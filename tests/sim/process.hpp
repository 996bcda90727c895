#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "client/session/future_table.hpp"
#include "client/session/held_locks.hpp"
#include "tests/sim/cluster.hpp"

namespace sim {

using weft::detail::client::Call;
using weft::detail::client::FutureTable;

/// A simulated client or worker process. It does for a FutureTable and its Outbox what Session does, on the
/// simulator's clock and network.
class Process : public std::enable_shared_from_this<Process> {
 public:
  Process(Cluster& cluster, PeerId peer) : id{peer}, cluster_{cluster} { futures_.set_peer(peer); }
  virtual ~Process() = default;

  /// Runs the event in this process, unless the process is dead by then. A frozen process runs it when it thaws.
  void after(Duration delay, std::function<void()> event);
  void receive(FrameParts orders);
  void freeze(Duration length);

  [[nodiscard]] const FutureTable& futures() const { return futures_; }
  /// Does nothing once the process is dead.
  void release(FutureState& future) {
    if (alive) futures_.release(future);
  }

  const PeerId id;
  bool alive = true;
  /// When the last report arrives. Each direction of the connection keeps its order, as TCP does.
  Time uplink_free_at{};

 protected:
  // A worker overrides these to run its core.
  virtual void on_orders(Orders& orders) { futures_.receive(orders); }
  [[nodiscard]] virtual Time tick(Time now) { return outbox_.tick(now); }
  virtual void complete_report() {}

  [[nodiscard]] virtual FutureState& share_part(const Bytes& part, std::uint64_t hash, const ResourceSet& reader_needs);
  virtual void after_event() {}
  /// Makes the calls of a submission, and passes each to `start`. The caller gets a reference to the main future.
  /// `setup` is as in Arguments.
  [[nodiscard]] FutureState& submit(const Submission& submission, const std::vector<FutureState*>& earlier,
                                    std::uint32_t setup, const std::function<FutureState&(Call&&)>& start);
  [[nodiscard]] static const Function& function();

  Cluster& cluster_;
  bool has_backpressure_ = false;
  client::Outbox outbox_;
  FutureTable futures_{outbox_};

 private:
  friend class Caller;

  void handle(const std::function<void()>& event);
  void set_tick(Time when);
  void fetch(const FetchOrder& order);

  client::HeldLocks held_locks_;
  Time downlink_free_at_{};
  std::uint64_t tick_generation_ = 0;  // A tick that was set in an earlier generation has been replaced.
  std::uint64_t gangs_ = 0;
  bool frozen_ = false;
  std::deque<std::function<void()>> deferred_;  // The events that came while the process was frozen.
};

}  // namespace sim
