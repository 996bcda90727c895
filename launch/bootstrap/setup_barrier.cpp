#include "launch/bootstrap/setup_barrier.hpp"

namespace weft::detail::launch {

void SetupBarrier::run(const std::function<bool()>& setup) {
  std::unique_lock running{running_};
  const bool succeeded = setup();
  running.unlock();

  std::unique_lock lock{mutex_};
  const std::uint64_t round = round_;
  succeeded ? ++waiting_ : --workers_;
  if (waiting_ == workers_) {
    waiting_ = 0;
    ++round_;
    changed_.notify_all();
  }
  if (succeeded) changed_.wait(lock, [&] { return round_ != round || closed_; });
}

void SetupBarrier::close() {
  const std::lock_guard lock{mutex_};
  closed_ = true;
  changed_.notify_all();
}

}  // namespace weft::detail::launch
