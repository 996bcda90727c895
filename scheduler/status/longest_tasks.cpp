#include "scheduler/status/longest_tasks.hpp"

#include <wire.pb.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_tasks_per_worker = 16;
constexpr std::size_t max_function_length = 200;
constexpr std::size_t max_call_length = 2000;

}  // namespace

void LongestTasks::record(const std::string& worker, PeerId peer, const wire::Heartbeat& heartbeat, Time now) {
  std::vector<Entry> tasks;
  for (const wire::RunningTask& task : heartbeat.longest_running()) {
    if (tasks.size() == max_tasks_per_worker) break;
    const Duration age = std::clamp<Duration>(std::chrono::nanoseconds{task.age_ns()}, {}, forever);
    tasks.push_back({shortened(task.function(), max_function_length), shortened(task.call(), max_call_length), worker,
                     now - age, task.waiting()});
  }
  if (tasks.empty())
    workers_.erase(worker);
  else
    workers_[worker] = {peer, std::move(tasks)};
}

void LongestTasks::prune(const Workers& workers) {
  std::erase_if(workers_, [&](const auto& entry) {
    const auto found = workers.find(entry.first);
    if (found == workers.end()) return true;
    const WorkerState& worker = *found->second;
    const bool has_busy_actor = worker.actor_count != 0 && worker.load.running + worker.load.seceded != 0;
    const bool has_tasks = worker.assigned_count > worker.actor_count || has_busy_actor;
    return worker.id != entry.second.peer || worker.suspended || !has_tasks;
  });
}

std::vector<LongestTasks::Entry> LongestTasks::oldest() const {
  std::vector<Entry> oldest;
  for (const bool waiting : {false, true}) {
    std::vector<const Entry*> found;
    for (const auto& [name, worker] : workers_) {
      for (const Entry& task : worker.tasks) {
        if (task.is_waiting == waiting) found.push_back(&task);
      }
    }
    const std::size_t count = std::min(found.size(), waiting ? max_waiting : max_computing);
    std::ranges::partial_sort(found, found.begin() + static_cast<std::ptrdiff_t>(count), {}, &Entry::started);
    for (std::size_t i = 0; i < count; ++i) oldest.push_back(*found[i]);
  }
  return oldest;
}

}  // namespace weft::detail::scheduler
