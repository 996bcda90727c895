#include "scheduler/core/placement/critical_path.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::scheduler {
namespace {

// All tasks are ranked in one step, which these keep to a few milliseconds.
constexpr std::size_t max_tasks = 32'768;
constexpr std::size_t max_edges = 4 * max_tasks;
constexpr Duration min_interval = std::chrono::milliseconds{5};
constexpr Duration interval_per_step = std::chrono::microseconds{10};
// A task is critical if its rank is at least this share of the remaining work for each slot.
constexpr double critical_share = 0.25;

bool is_ranked(const Task& task) { return task.pending() && task.is_root; }

}  // namespace

void CriticalPath::rank_tasks() {
  next_update_ = now_ + min_interval;
  if (graph_.tasks().size() > max_tasks || workers_.empty() || !has_long_tasks()) return;
  std::size_t edges = 0;
  graph_.tasks().for_each([&](const Task& task) { edges += is_ranked(task) ? task.input_count : 0; });
  next_update_ += interval_per_step * (graph_.tasks().size() + (edges <= max_edges ? edges : 0));
  if (edges > max_edges) return;
  std::vector<Node> nodes = pending_tasks();
  const double work = compute_ranks(nodes);
  const Duration min_rank =
      std::max(min_long_task, from_seconds(critical_share * work / static_cast<double>(workers_.total_slots())));

  Time oldest_ready = now_;
  Duration lowest_rank = forever;
  Duration highest_rank{};
  for (const Node& node : nodes) {
    if (node.task->state == TaskState::assigned) continue;
    if (node.task->state == TaskState::ready && node.task->level < level::critical &&
        (node.rank < min_rank || !may_reorder(*node.task)))
      oldest_ready = std::min(oldest_ready, node.first_seen);
    lowest_rank = std::min(lowest_rank, node.rank);
    highest_rank = std::max(highest_rank, node.rank);
  }
  if (highest_rank == lowest_rank) return;  // As in a map, for which any order will do.
  for (const Node& node : nodes) {
    const Time urgency = node.first_seen - node.rank;
    if (node.rank >= min_rank && urgency <= oldest_ready && may_reorder(*node.task))
      states_.raise_level(*node.task, level::critical, urgency);
  }
}

bool CriticalPath::has_long_tasks() const {
  const auto is_declared_long = [](const auto& entry) {
    return !entry.second.ready.empty() && entry.first.duration >= min_long_task;
  };
  const auto is_measured_long = [](const auto& entry) {
    return entry.second.roots_pending != 0 && entry.second.mean_run_time >= min_long_task;
  };
  return std::ranges::any_of(graph_.functions(), is_measured_long) ||
         std::ranges::any_of(pools_.all(), is_declared_long);
}

// In order of their ids, so that a task comes after those of its inputs that have the same submitter.
std::vector<CriticalPath::Node> CriticalPath::pending_tasks() {
  std::vector<Node> nodes;
  const auto seen_before = std::exchange(first_seen_, {});
  first_seen_.reserve(states_.pending_count());
  graph_.tasks().for_each([&](Task& task) {
    if (!is_ranked(task)) return;
    const auto seen = seen_before.find(task.id);
    nodes.push_back({&task, first_seen_[task.id] = seen != seen_before.end() ? seen->second : now_, {}});
  });
  return nodes;
}

// Returns the seconds of work that the tasks are. One of a function that has never run counts as an average one.
double CriticalPath::compute_ranks(std::vector<Node>& nodes) {
  double known_seconds = 0;
  double known_count = 0;
  for (const Node& node : nodes) {
    known_seconds += to_seconds(node.task->estimate());
    known_count += node.task->estimate() != Duration::zero() ? 1 : 0;
  }
  const Duration average = from_seconds(known_seconds / std::max(1.0, known_count));

  double work = 0;
  absl::flat_hash_map<const Task*, Duration> rank_of_dependents;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    Node& node = nodes[i];
    const Task& task = *node.task;
    const Duration own = task.is_join() || task.is_data        ? Duration::zero()
                         : task.estimate() != Duration::zero() ? task.estimate()
                                                               : average;
    work += to_seconds(own) * task.needs().cpus;
    const auto after = rank_of_dependents.find(&task);
    node.rank = std::min(forever, own + (after != rank_of_dependents.end() ? after->second : Duration::zero()));
    for (const Task* input : task.inputs()) {
      if (!input->pending()) continue;
      Duration& longest = rank_of_dependents[input];
      longest = std::max(longest, node.rank);
    }
  }
  return work;
}

// MemoryPolicy orders the tasks that make large values, and Backfill those that need more than a slot.
bool CriticalPath::may_reorder(const Task& task) const {
  const ResourceSet& needs = task.needs();
  return task.state != TaskState::assigned && needs.cpus == 1 && !needs.reserves() && !task.in_gang() &&
         task.function->mean_stored_bytes < settings_.large_value_bytes;
}

}  // namespace weft::detail::scheduler
