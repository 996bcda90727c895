#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <thread>

#include "common/base/time.hpp"
#include "common/os/process.hpp"
#include "launch/config/lifetime.hpp"

namespace weft::detail::launch {

/// Asks Slurm when this process's job ends, on a thread of its own, and asks again now and then: the end moves when the
/// job gets another time limit, is preempted with a grace time, or has been suspended.
class JobEndWatcher {
 public:
  /// Takes the job's end, which may be `never`, on the watcher's thread.
  using Handler = std::function<void(Time end)>;

  JobEndWatcher(std::string job, const Lifetime& lifetime, Handler on_end);

  /// Asks no more, because the scheduler has taken over.
  void stop() { thread_.request_stop(); }

 private:
  void run(const Environment& environment, const std::stop_token& stop) const;

  std::string job_;
  Lifetime lifetime_;
  Handler on_end_;
  std::jthread thread_;
};

}  // namespace weft::detail::launch
