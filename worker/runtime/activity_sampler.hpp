#pragma once

#include <functional>
#include <map>
#include <vector>

#include "common/net/event_loop.hpp"
#include "worker/core/reporting/activity_snapshot.hpp"

namespace weft::wire {
class Envelope;
}

namespace weft::detail::worker {

/// Samples a worker for the dashboard's task stream, on the network thread. It samples at the ticks that run anyway
/// while anything changes, so tasks pay nothing for sampling and an idle worker never wakes for it.
class ActivitySampler {
 public:
  struct Handlers {
    /// Takes the worker's lock, and calls `sample`.
    std::function<void()> take_sample;
    std::function<void(const wire::Envelope&)> send;
  };

  ActivitySampler(EventLoop& loop, Handlers handlers);

  /// The snapshot is assumed to hold until the next call.
  void sample(Time now, ActivitySnapshot snapshot);
  /// Sends the activity up to now, without waiting for a full batch. Call it without the lock.
  void flush();

 private:
  /// One interval of the task stream, with the seconds that the worker has spent on each activity.
  struct Slice {
    Time start{};
    Time end{};
    std::map<const Function*, double> computing{};
    double transferring = 0;
    double seceded = 0;
  };

  void end_slice();
  void send();

  Handlers handlers_;
  Timer slice_timer_;
  ActivitySnapshot last_snapshot_;
  std::vector<Slice> slices_;     // The unsent slices. While the timer runs, the last one is still growing.
  std::size_t batch_slices_ = 1;  // The number of slices that the next message is to carry.
};

}  // namespace weft::detail::worker
