#include "scheduler/dashboard/history/rate_estimator.hpp"

#include <algorithm>

namespace weft::detail::dashboard {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_samples = 30;
constexpr Duration sample_interval = 1s;
/// After this long with nothing pending, the samples are dropped, so that idle time does not lower the next rate.
constexpr Duration idle_reset = 2s;
/// Progress has stalled once no task has ended for `min_stall`, and for `stall_factor` times the longest recent gap.
constexpr Duration min_stall = 10s;
constexpr int stall_factor = 3;

}  // namespace

void RateEstimator::observe(Time now, const Counts& counts) {
  if (samples_.empty()) return samples_.push_back({now, counts});
  const Sample& last = samples_.back();
  if (counts.ended != last.counts.ended) {
    if (now - last.at < sample_interval) return;
    if (samples_.size() == max_samples) samples_.pop_front();
    samples_.push_back({now, counts});
  } else if (counts.pending == 0 && (samples_.size() == 1 || now - last.at >= idle_reset)) {
    samples_ = {{now, counts}};
  }
}

bool RateEstimator::has_stalled(Time now, const Counts& counts) const {
  if (counts.ended != samples_.back().counts.ended) return false;
  Duration longest_gap{};
  for (std::size_t i = 1; i < samples_.size(); ++i)
    longest_gap = std::max(longest_gap, samples_[i].at - samples_[i - 1].at);
  return now - samples_.back().at > std::max(min_stall, stall_factor * longest_gap);
}

double RateEstimator::rate(Time now, const Counts& counts) const {
  if (samples_.empty() || now <= samples_.front().at || has_stalled(now, counts)) return 0;
  return static_cast<double>(counts.ended - samples_.front().counts.ended) / to_seconds(now - samples_.front().at);
}

}  // namespace weft::detail::dashboard
