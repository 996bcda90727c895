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

bool has_pending_roots(const RateEstimator::Counts& counts) { return counts.roots_pending != 0; }
std::uint64_t ended_count(const RateEstimator::Counts& counts, bool roots_only) {
  return roots_only ? counts.roots_ended : counts.ended;
}
std::uint64_t pending_count(const RateEstimator::Counts& counts, bool roots_only) {
  return roots_only ? counts.roots_pending : counts.pending;
}

}  // namespace

double RateEstimator::Counts::progress() const {
  const auto done = static_cast<double>(ended_count(*this, has_pending_roots(*this)));
  return pending == 0 ? 1 : done / (done + static_cast<double>(pending_count(*this, has_pending_roots(*this))));
}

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

std::optional<double> RateEstimator::time_left(Time now, const Counts& counts) const {
  if (samples_.empty() || counts.pending == 0 || has_stalled(now, counts)) return std::nullopt;
  const bool roots_only = has_pending_roots(counts);
  const std::uint64_t before = ended_count(samples_.front().counts, roots_only);
  if (ended_count(counts, roots_only) <= before) return std::nullopt;
  return to_seconds(now - samples_.front().at) * static_cast<double>(pending_count(counts, roots_only)) /
         static_cast<double>(ended_count(counts, roots_only) - before);
}

}  // namespace weft::detail::dashboard
