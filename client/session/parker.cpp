#include "client/session/parker.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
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

}  // namespace

void Parker::spin(Time now, Time until) const {
  if (now < contended_until.load(std::memory_order_relaxed)) return;
  while (now < until && !is_unparked()) {
    ::sched_yield();
    const Time before = std::exchange(now, Clock::now());
    if (now - before > 4 * spin_limit) contended_until.store(now + contention_backoff, std::memory_order_relaxed);
  }
}

void Parker::sleep(Time deadline) {
  State expected = State::awake;
  if (!state_.compare_exchange_strong(expected, State::asleep)) return;
  // A signal, or the wake-up of an earlier `unpark`, can end a wait early.
  while (!is_unparked()) {
    timespec timeout{};
    if (deadline != never) {
      const std::chrono::nanoseconds left = deadline - Clock::now();
      if (left <= Duration::zero()) return;
      timeout = {.tv_sec = left.count() / std::nano::den, .tv_nsec = left.count() % std::nano::den};
    }
    ::syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, State::asleep, deadline != never ? &timeout : nullptr);
  }
}

void Parker::unpark() {
  if (state_.exchange(State::unparked) == State::asleep) ::syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
}

bool Parker::park(Time deadline) {
  const Time began = Clock::now();
  if (last_wait_was_short) spin(began, std::min(deadline, began + spin_limit));
  sleep(deadline);
  last_wait_was_short = Clock::now() - began < spin_limit;
  return state_.exchange(State::awake) == State::unparked;
}

}  // namespace weft::detail::client
