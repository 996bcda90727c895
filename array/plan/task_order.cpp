#include "array/plan/task_order.hpp"

#include <algorithm>
#include <limits>
#include <queue>
#include <ranges>

namespace weft::detail::arrays {
namespace {

using Readers = PerTask<std::vector<TaskId>>;

/// The most tasks that are moved forward so that one reader of a chunk can run.
constexpr std::size_t max_lookahead = 128;

/// Appends `last` to `order`, after those of its ancestors that are not `is_listed`, and marks them all. Gives up and
/// returns false once more than `limit` tasks are marked. In that case too, `order` has every marked task.
bool append_depth_first(const TaskGraph& graph, TaskId last, std::size_t limit, PerTask<bool>& is_listed,
                        std::vector<TaskId>& order) {
  std::vector<std::pair<TaskId, std::size_t>> path;  // Each task with the number of its inputs that were visited.
  const auto visit = [&](TaskId task) {
    if (!is_listed[task]) path.emplace_back(task, 0);
    is_listed[task] = true;
  };
  visit(last);
  bool is_within_limit = true;
  while (!path.empty()) {
    is_within_limit = order.size() + path.size() <= limit;
    auto& [task, visited] = path.back();
    if (is_within_limit && visited < graph.inputs(task).size()) {
      visit(graph.inputs(task)[visited++]);
    } else {
      order.push_back(task);
      path.pop_back();
    }
  }
  return is_within_limit;
}

/// Reorders tasks so that the readers of a chunk follow soon after the task that makes it.
class ReaderPromotion {
 public:
  enum class Scope : std::uint8_t {
    /// Readers that need nothing else, such as the tasks that slice a chunk for a rechunk.
    single_input,
    /// Also readers that need other chunks, which are then made early.
    all_but_merges,
    /// Also the merges of a reduction's states. This suits reductions that visit their chunks in different orders.
    all,
  };

  ReaderPromotion(const TaskGraph& graph, const Readers& readers, Scope scope)
      : graph_{graph}, readers_{readers}, scope_{scope}, is_listed_{graph}, states_{graph} {}

  std::vector<TaskId> reorder(const std::vector<TaskId>& depth_first) && {
    for (const TaskId task : depth_first) {
      for (const TaskId reader : readers_[task]) states_[reader].missing_inputs = ++states_[reader].inputs;
    }
    for (const TaskId task : depth_first) {
      append(task);
      for (; !waiting_.empty(); waiting_.pop()) append_with_ancestors(waiting_.front());
    }
    return std::move(order_);
  }

 private:
  struct State {
    std::uint32_t inputs = 0;  ///< Distinct inputs.
    std::uint32_t missing_inputs = 0;
    bool is_promoted = false;
    bool is_waiting = false;
  };

  [[nodiscard]] bool is_in_scope(TaskId reader) const {
    return scope_ != Scope::single_input || states_[reader].inputs == 1;
  }

  /// Promotion would not pay for a small value that many large ones are made from, such as a mean that is subtracted.
  [[nodiscard]] bool promotes_readers(TaskId task) const {
    double made = 0;
    for (const TaskId reader : readers_[task]) {
      // A result is written or kept as it comes, so its size is the same burden in any order.
      if (is_in_scope(reader) && !graph_[reader].is_result) made += graph_[reader].request.result_bytes;
    }
    const double freed = graph_[task].request.result_bytes;
    return scope_ == Scope::single_input ? made <= 4 * freed : readers_[task].size() <= 16 || made <= 16 * freed;
  }

  /// Appends a task whose inputs are listed, and then the promoted tasks that this makes ready.
  void append(TaskId first) {
    if (is_listed_[first]) return;
    for (ready_.push_back(first); !ready_.empty();) {
      const TaskId task = ready_.back();
      ready_.pop_back();
      is_listed_[task] = true;
      order_.push_back(task);
      const bool promotes = promotes_readers(task);
      for (const TaskId reader : std::views::reverse(readers_[task])) {
        State& state = states_[reader];
        state.is_promoted |= promotes && is_in_scope(reader);
        if (--state.missing_inputs == 0 && state.is_promoted) ready_.push_back(reader);
      }
      if (!promotes || scope_ == Scope::single_input) continue;
      if (scope_ == Scope::all_but_merges && graph_[task].request.is_checkpointed) continue;
      for (const TaskId reader : readers_[task]) {
        State& state = states_[reader];
        if (state.missing_inputs == 0 || state.missing_inputs > max_lookahead || state.is_waiting) continue;
        state.is_waiting = true;
        waiting_.push(reader);
      }
    }
  }

  /// Appends the task after the ancestors that it lacks, unless those are many.
  void append_with_ancestors(TaskId last) {
    states_[last].is_waiting = false;
    std::vector<TaskId> tasks;
    const bool are_few = append_depth_first(graph_, last, max_lookahead, is_listed_, tasks);
    for (const TaskId task : tasks) is_listed_[task] = false;
    if (!are_few) return;
    for (const TaskId task : tasks) append(task);
  }

  const TaskGraph& graph_;
  const Readers& readers_;
  Scope scope_;
  PerTask<bool> is_listed_;
  PerTask<State> states_;
  std::vector<TaskId> ready_;
  std::queue<TaskId> waiting_;  ///< Promoted tasks that lack inputs, oldest first.
  std::vector<TaskId> order_;
};

}  // namespace

std::vector<TaskId> order_tasks(const TaskGraph& graph, const std::vector<TaskId>& results) {
  std::vector<TaskId> depth_first;
  PerTask<bool> is_listed{graph};
  for (const TaskId result : results)
    append_depth_first(graph, result, std::numeric_limits<std::size_t>::max(), is_listed, depth_first);

  Readers readers{graph};
  bool is_any_shared = false;
  for (const TaskId task : depth_first) {
    for (const TaskId input : graph.inputs(task)) {
      if (readers[input].empty() || readers[input].back() != task) readers[input].push_back(task);
      is_any_shared |= readers[input].size() > 1;
    }
  }
  if (!is_any_shared) return depth_first;

  using Scope = ReaderPromotion::Scope;
  std::vector<TaskId> best;
  double best_peak = std::numeric_limits<double>::infinity();
  // When peaks are alike the first is taken, since fewer chunks are spilled if their readers follow soon.
  for (const Scope scope : {Scope::all_but_merges, Scope::single_input, Scope::all}) {
    std::vector<TaskId> order = ReaderPromotion{graph, readers, scope}.reorder(depth_first);
    const double peak = peak_bytes(graph, order, [](const PlannedTask&) { return true; });
    if (1.1 * peak >= best_peak) continue;
    best = std::move(order);
    best_peak = peak;
  }
  return best;
}

double peak_bytes(const TaskGraph& graph, const std::vector<TaskId>& order,
                  const std::function<bool(const PlannedTask&)>& counts) {
  const auto bytes_of = [&](TaskId task) { return counts(graph[task]) ? graph[task].request.result_bytes : 0; };
  PerTask<std::uint32_t> reads_left = count_reads(graph, order);
  double held = 0, peak = 0;
  for (const TaskId task : order) {
    held += bytes_of(task);
    peak = std::max(peak, held);
    if (reads_left[task] == 0) held -= bytes_of(task);
    for (const TaskId input : graph.inputs(task)) {
      if (--reads_left[input] == 0) held -= bytes_of(input);
    }
  }
  return peak;
}

}  // namespace weft::detail::arrays
