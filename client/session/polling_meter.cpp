#include "client/session/polling_meter.hpp"

#include <ctime>

namespace weft::detail::client {
namespace {

constexpr Duration min_polling_time = std::chrono::seconds{1};
constexpr Duration period = std::chrono::milliseconds{100};
// A sleep and a look at a file take less than this.
constexpr Duration max_work_per_poll = std::chrono::microseconds{200};

}  // namespace

PollingMeter& PollingMeter::of_this_thread() {
  thread_local PollingMeter meter;
  return meter;
}

PollingMeter::Moment PollingMeter::now() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return {Clock::now(), std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec}};
}

void PollingMeter::on_poll(Moment asked, Moment answered) {
  if (first_poll_ == never) {
    first_poll_ = period_start_ = asked.time;
  } else {
    computed_ += asked.processor_time - processor_time_at_answer_;
    ++polls_;
  }
  processor_time_at_answer_ = answered.processor_time;
  if (answered.time - period_start_ < period) return;
  only_polls_ = answered.time - first_poll_ >= min_polling_time && computed_ < polls_ * max_work_per_poll;
  period_start_ = answered.time;
  computed_ = {};
  polls_ = 0;
}

}  // namespace weft::detail::client
