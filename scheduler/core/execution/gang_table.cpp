#include "scheduler/core/execution/gang_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::detail::scheduler {
namespace {

// Completes the sentence "rank 1 has ...".
const char* describe(Collective::Kind kind) {
  return kind == Collective::Kind::barrier  ? "called barrier"
         : kind == Collective::Kind::gather ? "called all_gather"
         : kind == Collective::Kind::end    ? "returned"
                                            : "not started";
}

// Returns the host of the worker's address, which is "host:port" or "[host]:port".
Value host_of(const WorkerProfile& worker) {
  std::string_view host =
      worker.address ? std::string_view{*worker.address}.substr(0, worker.address->rfind(':')) : worker.host;
  if (host.size() > 2 && host.front() == '[') host = host.substr(1, host.size() - 2);
  return {Bytes{host}};
}

}  // namespace

FailurePtr GangTable::add_member(const Peer& submitter, Task& task) {
  auto& by_number = incomplete_[submitter.id];
  std::shared_ptr<Gang>& entry = by_number[task.policy->gang_number];
  if (!entry) entry = std::make_shared<Gang>(Gang{task.policy, task.needs().gang});
  const std::shared_ptr<Gang> gang = entry;
  if (++gang->submitted == gang->size) by_number.erase(task.policy->gang_number);
  task.policy = with_shared_parts(gang->policy, task.policy->shared_parts);
  if (gang->failure) return gang->failure;
  task.ensure_extra().gang = gang;
  gang->members.push_back(&task);
  if (gang->members.size() == gang->size) keys_.combine(gang->members);
  return nullptr;
}

FailurePtr GangTable::on_member_ready(Task& member) {
  member.blocker = Task::Blocker::gang;
  Gang& gang = *member.gang();
  if (gang.members_on_workers != 0 || gang.members.size() < gang.size) return nullptr;
  if (gang.phase == Gang::Phase::aborting) {
    // A member that failed while another member's worker died has probably failed because of that death.
    FailurePtr failure = std::exchange(gang.member_failure, nullptr);
    const bool counts_as_failure = failure && !gang.lost_a_worker;
    if (counts_as_failure && member.history().failures >= member.policy->retries) return failure;
    for (Task* each : gang.members) {
      each->extra->history.failures += counts_as_failure;
      each->extra->history.losses += !counts_as_failure && gang.started;
    }
    gang.phase = Gang::Phase::assembling;
    gang.members_ready = 0;
  }
  while (gang.members_ready < gang.size && gang.members[gang.members_ready]->blocker == Task::Blocker::gang)
    ++gang.members_ready;
  if (gang.members_ready == gang.size && gang.leader().state == TaskState::waiting) states_.make_ready(gang.leader());
  return nullptr;
}

void GangTable::on_input_lost(Gang& gang) {
  states_.set(gang.leader(), TaskState::waiting);
  gang.leader().blocker = Task::Blocker::gang;
  gang.members_ready = 0;
}

void GangTable::begin_try(Gang& gang) {
  gang.phase = Gang::Phase::running;
  gang.members_on_workers = gang.size;
  gang.started = gang.lost_a_worker = false;
  gang.lacks_time_since.reset();
  gang.contributions.assign(gang.size, std::nullopt);
  gang.arrived = 0;
}

void GangTable::on_member_placed(Task& member, WorkerState& worker) {
  states_.set(member, TaskState::waiting);
  states_.raise_level(member, level::nested);  // A worker that takes no root tasks must start a member too.
  worker.starting_member = &member;
}

void GangTable::on_collective(const Peer& sender, Collective& collective) {
  Task* member = graph_.find_on(sender, collective.id);
  if (member == nullptr || member->gang() == nullptr || member->gang()->phase != Gang::Phase::running) return;
  const std::shared_ptr<Gang> gang = member->extra->gang;
  const std::size_t rank = gang->rank_of(*member);
  const bool is_end = collective.kind == Collective::Kind::end;
  if (collective.values.size() > 1 || (collective.values.empty() && !is_end) || gang->contributions[rank] ||
      gang->started == (collective.kind == Collective::Kind::start))
    throw ProtocolError{"a member of a gang entered a collective out of order"};
  if (gang->arrived > 0 && collective.kind != gang->collective) {
    const auto other = std::ranges::find_if(gang->contributions, [](const auto& value) { return value.has_value(); });
    return abort_try(*gang,
                     make_failure(Failure::Kind::threw,
                                  fmt::format("the gang of {} is out of step: rank {} has {}, and rank {} has {}. Let "
                                              "every member call barrier and all_gather in the same order.",
                                              member->description(), other - gang->contributions.begin(),
                                              describe(gang->collective), rank, describe(collective.kind))));
  }
  gang->collective = collective.kind;
  if (is_end)
    member->extra->gang_result =
        collective.values.empty() ? nullptr : std::make_unique<Value>(std::move(collective.values.front()));
  gang->contributions[rank] = is_end          ? Value{}
                              : gang->started ? std::move(collective.values.front())
                                              : host_of(sender.worker->profile);
  if (++gang->arrived == gang->size) finish_collective(*gang);
}

void GangTable::finish_collective(Gang& gang) {
  const Collective::Kind kind = gang.collective;
  Collective answer{.kind = kind};
  for (std::optional<Value>& value : gang.contributions) {
    if (kind == Collective::Kind::start || kind == Collective::Kind::gather) answer.values.push_back(std::move(*value));
    value.reset();
  }
  gang.arrived = 0;
  gang.started = true;
  for (Task* member : gang.members) {
    WorkerState& worker = *member->worker();
    answer.id = member->id;
    outbox_.to(worker).collectives.push_back(answer);
    ++answer.rank;
    if (worker.starting_member != member) continue;
    worker.starting_member = nullptr;
    workers_.update(worker);
  }
  if (kind != Collective::Kind::end) return;
  for (Task* member : gang.members) graph_.queue_review(*member);
  disband(gang);
}

void GangTable::abort_try(Gang& gang, const FailurePtr& member_failure) {
  if (gang.phase != Gang::Phase::running) return;
  gang.phase = Gang::Phase::aborting;
  gang.member_failure = member_failure;
  const FailurePtr reason =
      make_failure(Failure::Kind::cancelled,
                   "the task was stopped because another member of its gang has failed or lost its worker.");
  for (const Task* member : gang.members) {
    if (member->worker() != nullptr) outbox_.to(*member->worker()).interrupts.push_back({member->id, reason});
  }
}

void GangTable::on_member_left_worker(Task& member) {
  --member.gang()->members_on_workers;
  abort_try(*member.gang(), nullptr);
}

void GangTable::disband(Gang& gang) {
  for (Task* member : std::exchange(gang.members, {})) member->extra->gang.reset();
}

bool GangTable::is_referenced(const Task& member) {
  const std::vector<Task*>& members = member.gang()->members;
  const auto has_references = [](const Task* each) { return each->ref_count > 0 || each->lineage_ref_count > 0; };
  return has_references(&member) || std::any_of(members.rbegin(), members.rend(), has_references);
}

}  // namespace weft::detail::scheduler
