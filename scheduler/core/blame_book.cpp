#include "scheduler/core/blame_book.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail {
namespace {

const char* advice(WorkerExit::Cause cause) {
  switch (cause) {
    case WorkerExit::Cause::memory:
      return "Give workers more memory, declare the task's `memory`, or split it.";
    case WorkerExit::Cause::crashed:
      return "Look for a bug in it, for example by calling it directly under a debugger.";
    default:
      return "If the task does not send that signal, look in the node's system log for what does.";
  }
}

}  // namespace

CrashRecord& BlameBook::change(TaskPath path) {
  std::uint64_t& version = versions_[path];
  CrashRecord blame = version != 0 ? std::move(entries_.extract(version).mapped()) : CrashRecord{path};
  version = ++version_;
  if (entries_.size() == max_crash_records) versions_.erase(entries_.extract(entries_.begin()).mapped().path);
  return entries_[version_] = std::move(blame);
}

void BlameBook::charge(const WorkerExit& death, const WorkerProfile& worker) {
  if (death.cause == WorkerExit::Cause::outside) return;
  const bool by_a_task = death.cause != WorkerExit::Cause::killed;
  // Among several, nobody is charged. Each runs alone from now on, so that the next death tells.
  const bool certain = by_a_task && death.suspects.size() == 1;

  const auto charge_one = [&](TaskPath key) {
    CrashRecord& blame = change(key);
    ++(certain ? blame.crashes : blame.suspicions);
    blame.alone |= by_a_task && !certain;
    const std::string what =
        certain ? fmt::format("crashed its process {}", counted(blame.crashes, "time"))
                : fmt::format("was running when its process died, {}", counted(blame.suspicions, "time"));
    std::string text = fmt::format("{}. The last time, worker {} on host {} {}. {}", what, worker.name, worker.host,
                                   death.how, advice(death.cause));
    if (certain && !death.backtrace.empty()) text += "\nbacktrace:\n" + death.backtrace;
    blame.failure = make_failure(Failure::Kind::crashed, text);
  };
  for (const WorkerExit::Suspect& suspect : death.suspects) {
    charge_one(suspect.path);
    if (suspect.position != suspect.path) charge_one(suspect.position);
  }
}

void BlameBook::charge_for_replacement(const Task& task) {
  CrashRecord& blame =
      change(task.family && task.family->path != TaskPath::none ? task.family->path : root_path(task.id));
  ++blame.crashes;
  blame.failure =
      make_failure(Failure::Kind::timed_out, fmt::format("ignored its stop flag {}, and its process had to be "
                                                         "replaced. Let it poll weft::this_task::stop_requested().",
                                                         counted(blame.crashes, "time")));
}

std::uint64_t BlameBook::copy_since(std::uint64_t version, std::vector<CrashRecord>& crash_records) const {
  if (version == version_) return version;
  for (auto entry = entries_.upper_bound(version); entry != entries_.end(); ++entry)
    crash_records.push_back(entry->second);
  return version_;
}

}  // namespace weft::detail
