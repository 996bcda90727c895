#include "scheduler/cluster/pending_requests.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "common/protocol/codec.hpp"

namespace weft::detail::scheduler {

PendingRequests::PendingRequests(const ClusterSettings& settings, SchedulerCore& core, const Membership& membership,
                                 const BatchJobs& jobs, const WorkerForecast& forecast, ClusterCommands& commands)
    : settings_{settings},
      core_{core},
      membership_{membership},
      jobs_{jobs},
      forecast_{forecast},
      commands_{commands} {}

void PendingRequests::add(MemberId member, const wire::Request& request) {
  if (request.kind_case() == wire::Request::KIND_NOT_SET) throw ProtocolError{"it made a request of no known kind"};
  // Replication is first tried in the next pass, when the reports that came before the request have been scheduled.
  if (!request.has_replicate() && try_to_answer(member, request)) return;

  // A client does not withdraw a wait for workers when the wait times out, so the oldest such request makes room.
  std::vector<wire::Request>& pending = requests_[member];
  if (pending.size() == max_pending_requests) {
    const auto oldest = std::ranges::find_if(pending, [](const wire::Request& each) { return each.has_workers(); });
    if (oldest == pending.end()) throw ProtocolError{"it has too many requests open"};
    pending.erase(oldest);
  }
  pending.push_back(request);
}

void PendingRequests::answer_ready() {
  for (auto entry = requests_.begin(); entry != requests_.end();) {
    const MemberId member = entry->first;
    std::erase_if(entry->second, [&](const wire::Request& request) {
      return membership_.find(member) == nullptr || try_to_answer(member, request);
    });
    entry = entry->second.empty() ? requests_.erase(entry) : std::next(entry);
  }
}

bool PendingRequests::try_to_answer(MemberId member, const wire::Request& request) {
  if (!is_ready(member, request)) return false;
  wire::Reply reply;
  reply.set_number(request.number());
  if (request.has_workers()) list_workers(reply);
  commands_.emplace_back(SendReply{member, std::move(reply)});
  return true;
}

bool PendingRequests::is_ready(MemberId member, const wire::Request& request) {
  if (request.has_workers()) return core_.worker_count() >= request.workers() || jobs_.has_failed();
  if (request.has_whole_cluster()) return forecast_.is_complete();
  if (request.has_replicate()) return core_.replicate(TaskId{request.replicate().id()}, request.replicate().copies());
  if (request.has_actors_ended()) return core_.are_actors_done_for(membership_.find(member)->peer);
  const bool may_end_with_client = settings_.has_fixed_size() || jobs_.has_autoscaler();
  return !(request.has_leave() && may_end_with_client && core_.has_detached_tasks());
}

void PendingRequests::list_workers(wire::Reply& reply) const {
  std::string missing =
      (jobs_.has_failed() ? jobs_.describe_failures() + ". " : "") + forecast_.describe_missing_workers();
  const auto wants_no_job = [](const AutoscalerStatus& status) { return status.target == 0 && status.jobs.empty(); };
  if (jobs_.has_autoscaler() && std::ranges::all_of(jobs_.statuses(), wants_no_job))
    missing += " Jobs are submitted only for tasks, unless --jobs, scale() or the minimum of the range asks for some.";
  reply.set_text(!missing.empty()             ? missing
                 : settings_.has_fixed_size() ? "This cluster has all the workers that it was started with."
                                              : "No other worker has been heard from. Start more, or read their logs.");
  if (jobs_.has_autoscaler()) encode_needs(jobs_.best_worker(), *reply.mutable_job_worker());
  for (const auto& [name, worker] : core_.workers()) {
    if (worker->suspended) continue;
    wire::WorkerInfo& info = *reply.add_workers();
    info.set_name(name);
    info.set_host(worker->profile.host);
    info.set_pid(membership_.find_peer(worker->id)->hello->pid());
    info.set_nthreads(worker->profile.capacity.cpus);
    info.set_gpus(worker->profile.capacity.gpus);
  }
}

}  // namespace weft::detail::scheduler
