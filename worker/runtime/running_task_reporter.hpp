#pragma once

#include <functional>

#include "common/net/event_loop.hpp"
#include "worker/core/reporting/running_tasks.hpp"

namespace weft::wire {
class Heartbeat;
}

namespace weft::detail::worker {

/// Puts the running tasks into a worker's heartbeats, on the network thread. A worker whose tasks use no CPU would send
/// heartbeats only every few seconds, so this asks for one whenever a second has passed with something to tell.
class RunningTaskReporter {
 public:
  RunningTaskReporter(EventLoop& loop, std::function<void()> send_heartbeat)
      : timer_{loop, std::move(send_heartbeat)} {}

  /// Call this at every tick, since a tick follows the start of every task.
  void on_tick();
  void fill(wire::Heartbeat& heartbeat, const RunningTasks& running);

 private:
  Timer timer_;
  bool is_due_ = false;  // The timer is set.
};

}  // namespace weft::detail::worker
