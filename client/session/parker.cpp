#include "client/session/parker.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace weft::detail::client {
namespace {

// Waking a thread on an idle core costs as much as a hop over the network. So a thread whose last wait was shorter
// than this spins for as long before it sleeps, and yields its core to any other thread meanwhile.
constexpr Duration spin_limit = std::chrono::microseconds{300};
// If another thread keeps the yielded core for long, spinning only forfeits the priority that the kernel gives to a
// thread that wakes. No thread spins for this long afterwards.
constexpr Duration contention_backoff = std::chrono::milliseconds{250};

thread_local bool last_wait_was_short = false;
std::atomic<Time> contended_until{};

void spin(const std::atomic<bool>& unparked, Time now, Time until) {
  if (now < contended_until.load(std::memory_order_relaxed)) return;
  while (now < until && !unparked.load(std::memory_order_relaxed)) {
    ::sched_yield();
    const Time before = std::exchange(now, Clock::now());
    if (now - before > 4 * spin_limit) contended_until.store(now + contention_backoff, std::memory_order_relaxed);
  }
}

}  // namespace

void Parker::unpark() {
  {
    const std::lock_guard lock{mutex_};
    unparked_ = true;
  }
  changed_.notify_one();
}

bool Parker::park(Time deadline) {
  const Time began = Clock::now();
  if (last_wait_was_short) spin(unparked_, began, std::min(deadline, began + spin_limit));
  std::unique_lock lock{mutex_};
  if (deadline == never)
    changed_.wait(lock, [&] { return unparked_.load(); });
  else
    changed_.wait_until(lock, deadline, [&] { return unparked_.load(); });
  last_wait_was_short = Clock::now() - began < spin_limit;
  return unparked_.exchange(false);
}

}  // namespace weft::detail::client
