// The part of SchedulerCore for tasks that start, meet, fail and succeed together.

#include <fmt/core.h>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

using Phase = Gathering::Phase;

const char* deed(Collective::Kind kind) {
  return kind == Collective::Kind::barrier  ? "called barrier"
         : kind == Collective::Kind::gather ? "called all_gather"
         : kind == Collective::Kind::end    ? "returned"
                                            : "not started";
}

// The host of "host:port" or "[host]:port".
Value host_of(const WorkerProfile& worker) {
  std::string_view host =
      worker.address ? std::string_view{*worker.address}.substr(0, worker.address->rfind(':')) : worker.host;
  if (host.size() > 2 && host.front() == '[') host = host.substr(1, host.size() - 2);
  return {Bytes{host}};
}

}  // namespace

void SchedulerCore::enlist(Peer& sender, Task& task) {
  std::shared_ptr<Gathering>& partial = sender.partial_gangs[task.policy->gang_number];
  if (!partial) partial = std::make_shared<Gathering>(Gathering{task.policy, task.needs().gang});
  const std::shared_ptr<Gathering> gang = partial;
  if (++gang->submitted == gang->size) sender.partial_gangs.erase(task.policy->gang_number);
  task.policy = gang->policy;
  if (gang->failure) return fail(task, gang->failure);
  task.more().gang = gang;
  gang->members.push_back(&task);
  if (settings_.checkpointing && gang->members.size() == gang->size) mix_keys(gang->members);
}

// The member is on no worker, and has its inputs.
void SchedulerCore::muster(Task& member) {
  member.gate = Task::Gate::gang;
  Gathering& gang = *member.gang();
  if (gang.on_workers != 0 || gang.members.size() < gang.size) return;
  if (gang.phase == Phase::breaking) {
    // A member that failed as another's worker died has probably failed because of that.
    const FailurePtr setback = std::exchange(gang.setback, nullptr);
    const bool counts = setback && !gang.lost_a_worker;
    if (counts && member.failures >= member.policy->retries) return fail(member, setback);
    for (Task* each : gang.members) {
      each->failures += counts;
      each->losses += !counts && gang.began;
    }
    gang.phase = Phase::mustering;
    gang.mustered = 0;
  }
  while (gang.mustered < gang.size && gang.members[gang.mustered]->gate == Task::Gate::gang) ++gang.mustered;
  Task& leader = *gang.members.front();
  if (gang.mustered == gang.size && leader.state == State::waiting) enqueue(leader);
}

void SchedulerCore::take_meeting(Peer& worker, Collective& meeting) {
  Task* member = task_on(worker, meeting.id);
  if (member == nullptr || member->gang() == nullptr || member->gang()->phase != Phase::running) return;
  const std::shared_ptr<Gathering> gang = member->extra->gang;
  const std::size_t rank = gang->rank_of(*member);
  if (meeting.values.size() != 1 || gang->brought[rank] || gang->began == (meeting.kind == Collective::Kind::start))
    throw ProtocolError{"a member of a gang came to a meeting out of turn"};
  if (gang->arrived > 0 && meeting.kind != gang->meeting) {
    const auto other =
        std::find_if(gang->brought.begin(), gang->brought.end(), [](const auto& value) { return value.has_value(); });
    return break_up(*gang,
                    make_failure(Failure::Kind::threw,
                                 fmt::format("the gang of {} is out of step: rank {} has {}, and rank {} has {}. Let "
                                             "every member call barrier and all_gather in the same order.",
                                             member->label(), other - gang->brought.begin(), deed(gang->meeting), rank,
                                             deed(meeting.kind))));
  }
  gang->meeting = meeting.kind;
  gang->brought[rank] = gang->began ? std::move(meeting.values.front()) : host_of(worker.profile);
  if (++gang->arrived < gang->size) return;

  Collective outcome{.kind = meeting.kind};
  for (std::optional<Value>& value : gang->brought) {
    if (meeting.kind == Collective::Kind::start || meeting.kind == Collective::Kind::gather)
      outcome.values.push_back(std::move(*value));
    value.reset();
  }
  gang->arrived = 0;
  gang->began = true;
  for (Task* each : gang->members) {
    outcome.id = each->id;
    mail(*each->worker).collectives.push_back(outcome);
    ++outcome.rank;
    if (each->worker->starting_member != each) continue;
    each->worker->starting_member = nullptr;
    workforce_.update(*each->worker);
  }
  if (meeting.kind != Collective::Kind::end) return;
  for (Task* each : gang->members) review_later(*each);
  disband(*gang);
}

// This try is over. What that costs is decided when all have left, by which time any death among them is known.
void SchedulerCore::break_up(Gathering& gang, const FailurePtr& setback) {
  if (gang.phase != Phase::running) return;
  gang.phase = Phase::breaking;
  gang.setback = setback;
  const FailurePtr reason =
      make_failure(Failure::Kind::cancelled,
                   "the task was stopped because another member of its gang has failed or lost its worker.");
  for (const Task* member : gang.members) {
    if (member->worker != nullptr) mail(*member->worker).interrupts.push_back({member->id, reason});
  }
}

void SchedulerCore::member_left(Task& member) {
  --member.gang()->on_workers;
  break_up(*member.gang(), nullptr);
}

// A gang lasts as long as anything needs any of its members, or may for a recipe: it cannot be started again later.
void SchedulerCore::review_gang(Task& member) {
  const std::vector<Task*>& members = member.gang()->members;
  const auto is_wanted = [](const Task* each) { return each->needed_by > 0 || each->recipes_using > 0; };
  if (is_wanted(&member) || std::any_of(members.rbegin(), members.rend(), is_wanted)) return;
  fail(member, make_failure(Failure::Kind::cancelled,
                            member.label() + " was cancelled because the futures of its gang were dropped."));
}

// The caller holds the gang.
void SchedulerCore::disband(Gathering& gang) {
  for (Task* member : std::exchange(gang.members, {})) member->extra->gang.reset();
}

}  // namespace weft::detail
