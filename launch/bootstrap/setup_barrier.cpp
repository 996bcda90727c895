#include "launch/bootstrap/setup_barrier.hpp"

#include <utility>

#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/os/running_time.hpp"

namespace weft::detail::launch {
namespace {

constexpr Duration slow_turn = std::chrono::seconds{10};

}  // namespace

void SetupBarrier::run(const std::function<bool()>& setup) {
  std::unique_lock lock{mutex_};
  await_turn(lock);
  is_running_ = true;
  lock.unlock();
  const bool succeeded = setup();
  lock.lock();
  is_running_ = false;

  const std::uint64_t round = round_;
  succeeded ? ++waiting_ : --workers_;
  if (waiting_ == workers_) {
    waiting_ = 0;
    ++round_;
  }
  changed_.notify_all();
  if (succeeded) changed_.wait(lock, [&] { return round_ != round || closed_; });
}

void SetupBarrier::await_turn(std::unique_lock<std::mutex>& lock) {
  const Time warn_at = running_time() + slow_turn;
  while (!changed_.wait_for(lock, std::chrono::seconds{1}, [&] { return !is_running_; })) {
    if (running_time() < warn_at || std::exchange(has_warned_, true)) continue;
    log::warning(
        "a worker has waited {} for its turn to run a setup, since with WEFT_IN_PROCESS they do so one at a time. If "
        "the "
        "setup waits for other workers it will never end: use client.run for it.",
        format_duration(slow_turn));
  }
}

void SetupBarrier::close() {
  const std::lock_guard lock{mutex_};
  closed_ = true;
  changed_.notify_all();
}

}  // namespace weft::detail::launch
