#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "client/session/ledger.hpp"
#include "tests/sim/cluster.hpp"

namespace sim {

/// What Session is to a ledger, on the simulator's clock and network.
class Process : public std::enable_shared_from_this<Process> {
 public:
  Process(Cluster& cluster, PeerId peer) : id{peer}, cluster_{cluster} {}
  virtual ~Process() = default;

  /// Runs the event in this process, unless that is dead by then. A frozen one runs it when it thaws.
  void after(Duration delay, std::function<void()> event);
  void receive(FrameParts orders);
  void freeze(Duration length);

  [[nodiscard]] virtual Ledger& ledger() = 0;

  const PeerId id;
  bool alive = true;
  Time link_free_up{};  ///< Each direction keeps its order, as TCP does.

 protected:
  virtual void after_event() {}
  /// The caller gets a reference to the cell. `setup` is as in Arguments.
  [[nodiscard]] Cell& submit(const Submission& submission, const std::vector<Cell*>& earlier, std::uint32_t setup,
                             const std::function<Cell&(Call&&)>& start);
  [[nodiscard]] static const Function& function();

  Cluster& cluster_;

 private:
  void handle(const std::function<void()>& event);
  void set_tick(Time when);
  void fetch(const FetchOrder& order);

  Time link_free_down_{};
  std::uint64_t tick_generation_ = 0;
  std::uint64_t gangs_ = 0;
  bool frozen_ = false;
  std::deque<std::function<void()>> put_off_;
};

}  // namespace sim
