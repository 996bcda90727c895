#include "scheduler/core/peers/crash_log.hpp"

#include <fmt/core.h>

#include <set>
#include <string>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {
namespace {

const char* advice(WorkerExit::Cause cause) {
  switch (cause) {
    case WorkerExit::Cause::memory:
      return "Give workers more memory, declare the task's `memory`, or split it.";
    case WorkerExit::Cause::crashed:
      return "Look for a bug in it, for example by calling it directly under a debugger.";
    case WorkerExit::Cause::protocol_error:
      return "Unless the scheduler lacked memory, that is a bug in weft, or the task writes to memory that is not its "
             "own.";
    default:
      return "If the task does not send that signal, look in the node's system log for what does.";
  }
}

}  // namespace

TaskPath path_of(const Task& task) {
  return task.family && task.family->path != TaskPath::none ? task.family->path : root_path(task.id);
}

FailurePtr crash_failure(Failure::Kind kind, const std::string& text, const WorkerState& worker) {
  Failure failure = *make_failure(kind, text);
  failure.crashed_on = worker.profile.name;
  return std::make_shared<const Failure>(std::move(failure));
}

std::string describe_suspects(const WorkerExit& worker_exit, const WorkerState& worker) {
  constexpr std::size_t max_named = 3;
  if (worker_exit.cause == WorkerExit::Cause::infrastructure) return {};
  std::set<TaskPath> paths;
  for (const WorkerExit::Suspect& suspect : worker_exit.suspects) paths.insert(suspect.path);
  std::vector<std::string> named;
  for (const Task& task : worker.assigned) {
    if (named.size() < max_named && paths.contains(path_of(task))) named.push_back(task.description());
  }
  if (named.empty()) return {};
  const std::size_t others = paths.size() - std::min(paths.size(), named.size());
  return fmt::format("\nIt was running {}{}.", joined(named), others != 0 ? fmt::format(" and {} more", others) : "");
}

CrashRecord& CrashLog::edit(TaskPath path) {
  std::uint64_t& version = versions_[path];
  CrashRecord record = version != 0 ? std::move(records_.extract(version).mapped()) : CrashRecord{path};
  version = ++version_;
  if (records_.size() == max_crash_records) versions_.erase(records_.extract(records_.begin()).mapped().path);
  return records_[version_] = std::move(record);
}

void CrashLog::record_exit(WorkerExit worker_exit, const WorkerState& worker) {
  if (worker_exit.cause == WorkerExit::Cause::infrastructure) return;
  // A task may send the malformed message before it is known to have started, so every task is a suspect.
  if (worker_exit.cause == WorkerExit::Cause::protocol_error)
    for (const Task& task : worker.assigned) worker_exit.suspects.push_back({path_of(task), path_of(task)});
  const bool by_a_task = worker_exit.cause != WorkerExit::Cause::killed;
  // With several suspects, none is charged a crash. Each runs alone from now on, so the next exit has one suspect.
  const bool certain = by_a_task && worker_exit.suspects.size() == 1;

  const auto charge = [&](TaskPath key) {
    CrashRecord& record = edit(key);
    ++(certain ? record.crashes : record.suspicions);
    record.alone |= by_a_task && !certain;
    const std::string what =
        certain ? fmt::format("crashed its process {}", counted(record.crashes, "time"))
                : fmt::format("was running when its process died, {}", counted(record.suspicions, "time"));
    std::string text = fmt::format("{}. The last time, worker {} on host {} {}. {}", what, worker.profile.name,
                                   worker.profile.host, worker_exit.how, advice(worker_exit.cause));
    if (certain && !worker_exit.backtrace.empty()) text += "\nbacktrace:\n" + worker_exit.backtrace;
    record.failure = crash_failure(Failure::Kind::crashed, text, worker);
  };
  for (const WorkerExit::Suspect& suspect : worker_exit.suspects) {
    charge(suspect.path);
    if (suspect.position != suspect.path) charge(suspect.position);
  }
}

void CrashLog::record_unresponsive(const Task& task) {
  CrashRecord& record = edit(path_of(task));
  ++record.crashes;
  record.failure = crash_failure(Failure::Kind::timed_out,
                                 fmt::format("ignored its stop flag {}, and its process had to be "
                                             "replaced. Let it poll weft::this_task::stop_requested().",
                                             counted(record.crashes, "time")),
                                 *task.worker());
}

void CrashLog::send_new_records(WorkerState& worker, Orders& orders) const {
  if (worker.crash_log_version == version_) return;
  for (auto entry = records_.upper_bound(worker.crash_log_version); entry != records_.end(); ++entry)
    orders.crash_records.push_back(entry->second);
  worker.crash_log_version = version_;
}

}  // namespace weft::detail::scheduler
