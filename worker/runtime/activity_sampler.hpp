#pragma once

#include <functional>
#include <map>
#include <vector>

#include "common/net/event_loop.hpp"
#include "worker/core/glance.hpp"

namespace weft::wire {
class Envelope;
}

namespace weft::detail {

/// Samples a worker for the dashboard's task stream, on the network thread. It rides on the ticks that run anyway
/// while anything changes, so tasks pay nothing for it and an idle worker never wakes for it.
class ActivitySampler {
 public:
  struct Handlers {
    /// Takes the worker's lock, and calls `sample`.
    std::function<void()> look;
    std::function<void(const wire::Envelope&)> send;
  };

  ActivitySampler(EventLoop& loop, Handlers handlers);

  /// What it sees is taken to last until the next call.
  void sample(Time now, Glance glance);

 private:
  struct Slice {
    Time start{};
    Time end{};
    std::map<const Function*, double> computing{};  ///< Seconds, like the next two.
    double transferring = 0;
    double seceded = 0;
  };

  void end_slice();
  void send();

  Handlers handlers_;
  Timer slice_timer_;
  Glance seen_;
  std::vector<Slice> slices_;  // Unsent. While the timer runs, the last one is still growing.
  std::size_t batch_ = 1;
};

}  // namespace weft::detail
