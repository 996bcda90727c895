#include "scheduler/dashboard/pace.hpp"

#include <algorithm>

namespace weft::detail::dashboard {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_samples = 30;
constexpr Duration sample_interval = 1s;
constexpr Duration pause_that_ends_a_burst = 2s;
constexpr Duration shortest_stall = 10s;
constexpr int pauses_in_a_stall = 3;

bool has_roots(const Pace::Counts& counts) { return counts.roots_pending != 0; }
std::uint64_t behind(const Pace::Counts& counts, bool roots) { return roots ? counts.roots_ended : counts.ended; }
std::uint64_t ahead(const Pace::Counts& counts, bool roots) { return roots ? counts.roots_pending : counts.pending; }

}  // namespace

double Pace::Counts::progress() const {
  const auto done = static_cast<double>(behind(*this, has_roots(*this)));
  return pending == 0 ? 1 : done / (done + static_cast<double>(ahead(*this, has_roots(*this))));
}

void Pace::observe(Time now, const Counts& counts) {
  if (samples_.empty()) return samples_.push_back({now, counts});
  const Sample& last = samples_.back();
  if (counts.ended != last.counts.ended) {
    if (now - last.at < sample_interval) return;
    if (samples_.size() == max_samples) samples_.pop_front();
    samples_.push_back({now, counts});
  } else if (counts.pending == 0 && (samples_.size() == 1 || now - last.at >= pause_that_ends_a_burst)) {
    samples_ = {{now, counts}};
  }
}

bool Pace::has_stalled(Time now, const Counts& counts) const {
  if (counts.ended != samples_.back().counts.ended) return false;
  Duration longest_pause{};
  for (std::size_t i = 1; i < samples_.size(); ++i)
    longest_pause = std::max(longest_pause, samples_[i].at - samples_[i - 1].at);
  return now - samples_.back().at > std::max(shortest_stall, pauses_in_a_stall * longest_pause);
}

double Pace::rate(Time now, const Counts& counts) const {
  if (samples_.empty() || now <= samples_.front().at || has_stalled(now, counts)) return 0;
  return static_cast<double>(counts.ended - samples_.front().counts.ended) / to_seconds(now - samples_.front().at);
}

std::optional<double> Pace::time_left(Time now, const Counts& counts) const {
  if (samples_.empty() || counts.pending == 0 || has_stalled(now, counts)) return std::nullopt;
  const bool roots = has_roots(counts);
  const std::uint64_t before = behind(samples_.front().counts, roots);
  if (behind(counts, roots) <= before) return std::nullopt;
  return to_seconds(now - samples_.front().at) * static_cast<double>(ahead(counts, roots)) /
         static_cast<double>(behind(counts, roots) - before);
}

}  // namespace weft::detail::dashboard
