#include "scheduler/core/diagnosis/slow_workers.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cmath>

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_recent = 48;
// The times of shorter tasks are mostly weft's own, and depend on how many slots share a worker's lock.
constexpr double min_task_seconds = 100e-6;
// Inputs may change in the course of a run, so older measurements than this multiple of the new one's time are ignored.
constexpr int max_age_factor = 4;
constexpr std::size_t min_peer_measurements = 3;
constexpr double margin = 1.3;
constexpr int points_when_slow = 10;
constexpr int max_points = 15;
// A worker with many slots may get many long inputs at once, so the points must come from several rounds of tasks.
constexpr double min_rounds = 1.5;

}  // namespace

void SlowWorkers::add_measurement(PeerId worker, FunctionId function, Duration time, std::uint64_t task_count,
                                  Time now) {
  const double seconds = to_seconds(time) / static_cast<double>(task_count);
  std::deque<Measurement>& recent = recent_[function];
  absl::InlinedVector<double, max_recent> peers;
  for (const Measurement& other : recent) {
    if (other.worker != worker && (now - other.at) / max_age_factor <= time) peers.push_back(other.seconds);
  }
  if (recent.size() == max_recent) recent.pop_front();
  recent.push_back({worker, now, seconds});
  if (peers.size() < min_peer_measurements) return;

  std::ranges::sort(peers);
  const double median = peers[peers.size() / 2];
  if (median < min_task_seconds) return;
  if (seconds <= margin * peers[peers.size() - (peers.size() + 1) / 4]) {
    if (const auto score = scores_.find(worker); score != scores_.end() && --score->second.points == 0)
      scores_.erase(score);
    return;
  }
  const double log_ratio = std::log(seconds / median);
  Score& score = scores_.try_emplace(worker, Score{.since = now, .log_ratio = log_ratio}).first->second;
  score.points = std::min(score.points + 1, max_points);
  score.log_ratio += (log_ratio - score.log_ratio) / std::min(score.points, points_when_slow);
  score.is_slow |= score.points >= points_when_slow && to_seconds(now - score.since) >= min_rounds * seconds;
}

std::optional<double> SlowWorkers::slowdown(PeerId worker) const {
  const auto score = scores_.find(worker);
  if (score == scores_.end() || !score->second.is_slow) return std::nullopt;
  return std::exp(score->second.log_ratio);
}

}  // namespace weft::detail::scheduler
