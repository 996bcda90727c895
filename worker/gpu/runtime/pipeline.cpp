#include "worker/gpu/runtime/pipeline.hpp"

namespace weft::detail::gpu {

void Pipeline::Release::operator()(Pipeline* pipeline) const {
  const std::lock_guard lock{pipeline->budget_mutex_};
  pipeline->reserved_ -= bytes;
  pipeline->released_.notify_all();
}

Pipeline::Reservation Pipeline::reserve(std::uint64_t bytes) {
  const std::lock_guard entry{entry_mutex_};
  std::unique_lock lock{budget_mutex_};
  released_.wait(lock, [&] { return reserved_ == 0 || reserved_ + bytes <= budget_; });
  reserved_ += bytes;
  return {this, Release{bytes}};
}

void Pipeline::enqueue(Stream stream, const std::function<void()>& launches) {
  const std::lock_guard lock{order_mutex_};
  check(driver().wait_for_event(stream, last_work_ended_.get(), 0), "queueing a kernel");
  launches();
  check(driver().record_event(last_work_ended_.get(), stream), "queueing a kernel");
}

}  // namespace weft::detail::gpu
