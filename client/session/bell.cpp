#include "client/session/bell.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace weft::detail {
namespace {

// Waking a thread on an idle core costs as much as a hop over the network. So a thread whose last wait was this short
// stays awake for as long, and lets any other have its core meanwhile.
constexpr Duration brief = std::chrono::microseconds{300};
// If one takes the core for long, staying awake only costs the head start that the kernel gives to sleepers.
constexpr Duration crowded_for = std::chrono::milliseconds{250};

thread_local bool last_wait_was_brief = false;
std::atomic<Time> crowded_until{};

void stay_awake(const std::atomic<bool>& rung, Time now, Time until) {
  if (now < crowded_until.load(std::memory_order_relaxed)) return;
  while (now < until && !rung.load(std::memory_order_relaxed)) {
    ::sched_yield();
    const Time before = std::exchange(now, Clock::now());
    if (now - before > 4 * brief) crowded_until.store(now + crowded_for, std::memory_order_relaxed);
  }
}

}  // namespace

void Bell::ring() {
  {
    const std::lock_guard lock{mutex_};
    rung_ = true;
  }
  changed_.notify_one();
}

bool Bell::wait(Time deadline) {
  const Time began = Clock::now();
  if (last_wait_was_brief) stay_awake(rung_, began, std::min(deadline, began + brief));
  std::unique_lock lock{mutex_};
  if (deadline == never)
    changed_.wait(lock, [&] { return rung_.load(); });
  else
    changed_.wait_until(lock, deadline, [&] { return rung_.load(); });
  last_wait_was_brief = Clock::now() - began < brief;
  return rung_.exchange(false);
}

}  // namespace weft::detail
