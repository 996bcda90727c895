#include "scheduler/dashboard/history/task_stream.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace weft::detail::dashboard {
namespace {

// Functions beyond this many share the empty name.
constexpr std::size_t max_functions = 256;

}  // namespace

void TaskStream::Column::merge(const Column& other) {
  computing += other.computing;
  transferring += other.transferring;
  seceded += other.seceded;
  lead += function == other.function ? other.lead : -other.lead;
  if (lead >= 0) return;
  lead = -lead;
  function = other.function;
}

void TaskStream::Track::extend_to(double time, bool keep_all) {
  while (keep_all && time >= width * columns) {
    std::vector<Column> wider(columns);
    for (std::size_t i = 0; i < columns; ++i) wider[i / 2].merge(cells[i]);
    cells = std::move(wider);
    width *= 2;
  }
  const auto needed = static_cast<std::size_t>(time / width) + 1;
  if (needed <= first + columns) return;
  cells.erase(cells.begin(), cells.begin() + static_cast<std::ptrdiff_t>(std::min(needed - first - columns, columns)));
  cells.resize(columns);
  first = needed - columns;
}

void TaskStream::Track::add(const ActivitySlice& slice, std::uint16_t function, bool keep_all) {
  const double end = slice.start + slice.length;
  if (end <= 0) return;
  extend_to(end, keep_all);
  for (auto i = std::max(first, static_cast<std::size_t>(std::max(slice.start, 0.0) / width)); i < first + columns;
       ++i) {
    const double from = static_cast<double>(i) * width;
    const double overlap = std::min(end, from + width) - std::max(slice.start, from);
    if (overlap <= 0) break;
    const auto seconds = [&](double share) {
      return share > 0 ? static_cast<float>(std::min(share, 1.0) * overlap) : 0;
    };
    const float computing = seconds(slice.computing);
    cells[i - first].merge({computing, seconds(slice.transferring), seconds(slice.seceded), computing, function});
  }
}

std::uint16_t TaskStream::function_index(const std::string& function) {
  const auto position = std::find(functions_.begin(), functions_.end(), function) - functions_.begin();
  if (position == max_functions) return 0;
  if (position == std::ssize(functions_)) functions_.push_back(function);
  return static_cast<std::uint16_t>(position);
}

void TaskStream::add(const std::string& worker, const ActivitySlice& slice) {
  const std::lock_guard lock{mutex_};
  Lane& lane = lanes_.touch(worker);
  const std::uint16_t function = function_index(slice.function);
  lane.recent.add(slice, function, false);
  lane.whole.add(slice, function, true);
  lane.last_written = slice.start;
}

Json TaskStream::read(const Query& query, double now) const {
  // The scheduler's thread writes under this lock, so the lock is held only to copy the tracks.
  std::vector<std::pair<std::string, Track>> shown;
  std::size_t total = 0;
  std::unique_lock lock{mutex_};
  for (const auto& [name, entry] : lanes_.entries()) {
    const Lane& lane = entry.value;
    if (name.find(query.match) == std::string::npos || total++ < query.offset || shown.size() == query.limit) continue;
    shown.emplace_back(name, query.whole_run ? lane.whole : lane.recent);
    now = std::max(now, lane.last_written);
  }
  const std::vector<std::string> functions = functions_;
  lock.unlock();

  // All lanes must have the same columns. A slice may have ended after `now`, so the track that reaches furthest
  // sets them.
  Track layout;
  layout.extend_to(now, query.whole_run);
  for (const auto& [name, track] : shown) {
    if (track.width > layout.width || track.first > layout.first) layout = track;
  }
  const double latest = (static_cast<double>(layout.first + columns) - 0.5) * layout.width;
  const std::size_t used = std::min(
      columns, static_cast<std::size_t>(std::max(0.0, now / layout.width - static_cast<double>(layout.first))) + 1);

  Json lanes = Json::array();
  for (auto& [name, track] : shown) {
    track.extend_to(latest, query.whole_run);
    const auto percent = [&](float seconds) {
      return std::min(100, static_cast<int>(std::ceil(seconds / layout.width * 100 - 0.01)));
    };
    std::vector<int> cells;
    for (std::size_t i = 0; i < used; ++i) {
      const Column& cell = track.cells[i];
      cells.insert(cells.end(),
                   {percent(cell.computing), percent(cell.transferring), percent(cell.seceded), cell.function});
    }
    lanes.push_back({{"worker", name}, {"cells", cells}});
  }
  return {{"start", static_cast<double>(layout.first) * layout.width},
          {"step", layout.width},
          {"columns", used},
          {"functions", functions},
          {"total", total},
          {"lanes", std::move(lanes)}};
}

}  // namespace weft::detail::dashboard
