#include "worker/core/reporting/running_tasks.hpp"

#include <algorithm>
#include <utility>

#include "worker/core/reporting/compute_timer.hpp"

namespace weft::detail::worker {
namespace {

constexpr Duration min_listed_age = std::chrono::seconds{1};
constexpr std::size_t max_listed_computing = 8;
constexpr std::size_t max_listed_waiting = 3;
constexpr std::size_t max_examined_waiters = 512;

using Tasks = std::vector<const LocalTask*>;

void list_oldest(Tasks& tasks, std::size_t limit, bool are_waiting, Time now, RunningTasks& out) {
  const auto end = tasks.begin() + static_cast<std::ptrdiff_t>(std::min(limit, tasks.size()));
  std::ranges::partial_sort(tasks, end, {}, &LocalTask::started_at);
  for (const LocalTask* task : std::span{tasks.begin(), end})
    out.longest.push_back({task->stats->function, task->call_text(), now - task->started_at, are_waiting});
}

}  // namespace

RunningTasks survey_running_tasks(const List<TaskThread>& holders, const List<TaskThread, HasWaited>& waiters,
                                  std::map<FunctionId, FunctionStats>& functions, Time now) {
  Tasks computing;
  Tasks seceded;  // These may be stuck in a call of their own, while a parked task only waits for others.
  Tasks parents;
  const auto examine = [&](TaskThread& thread) {
    ComputeTimer::catch_up(thread, now);
    const auto add = [&](Tasks& tasks, const LocalTask* task) {
      if (task->started_at != Time{} && now - task->started_at >= min_listed_age) tasks.push_back(task);
    };
    add(thread.state != TaskThread::State::running ? parents : thread.top->seceded ? seceded : computing, thread.top);
    if (thread.bottom != thread.top) add(parents, thread.bottom);
  };
  for (TaskThread& thread : holders) examine(thread);
  std::size_t examined = 0;
  for (TaskThread& thread : waiters) {
    if (++examined > max_examined_waiters) break;
    if (thread.slots == 0) examine(thread);
  }

  RunningTasks running;
  running.is_idle = holders.empty() && waiters.empty();
  list_oldest(computing, max_listed_computing, false, now, running);
  list_oldest(seceded, max_listed_waiting, true, now, running);
  list_oldest(parents, max_listed_waiting - std::min(max_listed_waiting, seceded.size()), true, now, running);
  for (auto& [id, stats] : functions) {
    if (std::exchange(stats.surveyed_compute_time, stats.compute_time) != stats.compute_time)
      running.times.push_back({id, stats.compute_time});
  }
  return running;
}

}  // namespace weft::detail::worker
