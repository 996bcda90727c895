#include "worker/core/tasks/crash_records.hpp"

#include <algorithm>

namespace weft::detail::worker {
namespace {

// A task that crashes gets this many tries, even if its `retries` allow fewer.
constexpr std::uint32_t min_crash_tries = 3;
constexpr std::uint32_t extra_tries_by_position = 7;
// A task that was running at this many deaths of workers is probably their cause.
constexpr std::uint32_t max_suspicions = 25;

}  // namespace

void CrashRecords::add(CrashRecord record) {
  const TaskPath path = record.path;
  if (by_path_.insert_or_assign(path, std::move(record)).second) oldest_first_.push_back(path);
  if (oldest_first_.size() <= max_crash_records) return;
  by_path_.erase(oldest_first_.front());
  oldest_first_.pop_front();
}

// A child with a time or a random seed in its arguments has a new path on each try, so its position is looked up too.
// A different child may have that position on the next try, so more crashes are needed to fail a task by position.
FailurePtr CrashRecords::apply_to(LocalTask& task, std::uint32_t slots) const {
  for (const TaskPath key : {task.path, task.position}) {
    const auto found = by_path_.find(key);
    if (found == by_path_.end()) continue;
    const CrashRecord& record = found->second;
    const std::uint64_t tries =
        std::max<std::uint64_t>(min_crash_tries, policy_of(task.policy).retries + std::uint64_t{1}) +
        (key == task.path ? 0 : extra_tries_by_position);
    if (record.crashes >= tries || record.suspicions >= max_suspicions) {
      Failure failure = *record.failure;
      failure.text = task.description() + " " + failure.text;
      return std::make_shared<const Failure>(std::move(failure));
    }
    if (key == task.path && record.failure->kind == Failure::Kind::crashed) {
      task.attempt = std::max(task.attempt, task.failures + record.crashes + record.suspicions);
    }
    // An actor that was built beside the other suspects again and again would never be cleared.
    if (!record.alone || (task.cpus == 0 && !task.is_actor())) continue;
    task.cpus = slots;
    // Suspects that secede would overlap again, so each further suspicion makes them keep their slots for longer.
    task.extra_grace_ticks = 1U << std::min(2 * record.suspicions, 14U);
  }
  return nullptr;
}

}  // namespace weft::detail::worker
