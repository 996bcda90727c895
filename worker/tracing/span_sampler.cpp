#include "worker/tracing/span_sampler.hpp"

#include <chrono>
#include <cmath>

namespace weft::detail::worker {
namespace {

constexpr double failures_part = 0.2;
constexpr Duration update_interval = std::chrono::milliseconds{1};
// While the second half of the burst is used, the minimum length grows exponentially from the first to the last.
constexpr double first_min_seconds = 1e-7;
constexpr double last_min_seconds = 1e4;

}  // namespace

void SpanSampler::set_share(double burst_bytes, double bytes_per_second) {
  spans_.set_limits(burst_bytes * (1 - failures_part), bytes_per_second * (1 - failures_part));
  failures_.set_limits(burst_bytes * failures_part, bytes_per_second * failures_part);
  choose_min_length();
}

void SpanSampler::charge(std::size_t bytes, bool is_failure) {
  (is_failure && has_room_for_failure() ? failures_ : spans_).add(static_cast<double>(bytes));
  choose_min_length();
}

void SpanSampler::update(Time now) {
  spans_.drain_until(now);
  failures_.drain_until(now);
  next_update_ = now + update_interval;
  choose_min_length();
}

void SpanSampler::choose_min_length() {
  const double excess = 2 * spans_.fullness() - 1;
  if (excess <= 0)
    min_length_ = Duration::zero();
  else if (excess >= 1)
    min_length_ = forever;
  else
    min_length_ = from_seconds(first_min_seconds * std::pow(last_min_seconds / first_min_seconds, excess));
}

}  // namespace weft::detail::worker
