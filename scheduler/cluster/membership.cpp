#include "scheduler/cluster/membership.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "common/base/check.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/protocol/codec.hpp"
#include "scheduler/cluster/actor_demand.hpp"
#include "scheduler/core/peers/crash_log.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;
using Role = Member::Role;

// A whole rack's workers can fall silent together, and removing them all in one pass would stall the scheduler.
constexpr std::size_t max_removals_per_pass = 16;
// How long a disconnected worker's exit report may take. Symbolizing a backtrace may take the supervisor two seconds.
constexpr Duration exit_report_timeout = 5s;
// The supervisor of a GPU worker also tests the GPU first, to tell a bug in the task from a hardware fault.
constexpr Duration gpu_exit_report_timeout = 40s;
// How long a dead worker's connection is still read after the exit report, since its last reports may be unread.
constexpr Duration disconnect_timeout = 1s;
// Heartbeats can arrive in a burst, and a CPU load measured over so short a time would be noise.
constexpr Duration min_cpu_sample_interval = 500ms;

Dismissal name_conflict(const std::string& name) {
  return {wire::CloseNotice::REFUSED,
          fmt::format("the cluster already has a worker named {}. Give each its own --name, or none.", name)};
}

WorkerExit decode_exit(const wire::WorkerExit& report) {
  WorkerExit exit{static_cast<WorkerExit::Cause>(report.cause()), report.how(), report.backtrace()};
  for (const wire::Suspect& row : report.suspects())
    exit.suspects.push_back({TaskPath{row.path()}, TaskPath{row.position()}});
  return exit;
}

void sample_cpu(Member::CpuUsage& usage, Duration total, Time now) {
  if (usage.sampled_at && now - *usage.sampled_at < min_cpu_sample_interval) return;
  const double busy_seconds = std::max(0.0, to_seconds(total) - to_seconds(usage.total));
  usage = {now, total, usage.sampled_at ? busy_seconds / to_seconds(now - *usage.sampled_at) : 0};
}

}  // namespace

Membership::Membership(const ClusterSettings& settings, SchedulerCore& core, BatchJobs& jobs, WorkerSpecTable& specs,
                       WorkerForecast& forecast, ClusterCommands& commands)
    : settings_{settings}, core_{core}, jobs_{jobs}, specs_{specs}, forecast_{forecast}, commands_{commands} {}

// Joining.

void Membership::on_connected(MemberId id, Duration until_tick) {
  Member& member = members_[id];
  member.id = id;
  heartbeats_.restart(member, until_tick);
}

bool Membership::identify(Member& member, const wire::Hello& hello, Time now) {
  member.hello = std::make_shared<wire::Hello>(hello);
  member.role = Role::observer;
  if (!core_.out_of_peer_ids() || !(hello.has_client() || hello.has_worker())) return true;
  dismiss(member,
          {wire::CloseNotice::REFUSED,
           fmt::format("this scheduler has admitted its limit of {} processes. Start a new one.", max_peers)},
          now);
  return false;
}

bool Membership::add_supervisor(Member& member, Time now) {
  const wire::SupervisorHello& hello = member.hello->supervisor();
  // A supervisor that reconnects may have noticed before the scheduler that its last connection is dead.
  if (const auto earlier = supervisors_.find(hello.key()); earlier != supervisors_.end()) remove(*earlier->second, now);
  for (const wire::WorkerSpec& spec : member.specs()) {
    validate_spec(spec);
    if (!specs_.contains(spec.name())) continue;
    dismiss(member, name_conflict(spec.name()), now);
    return false;
  }
  member.role = Role::supervisor;
  supervisors_[hello.key()] = &member;
  for (const wire::WorkerSpec& spec : member.specs()) specs_.add(spec, member.id);
  forecast_.on_supervisor_joined(hello.key());
  welcome(member);
  if (jobs_.on_supervisor_joined(hello.job(), now)) order_retirement(member);
  return true;
}

bool Membership::add_worker(Member& member, Time now) {
  const wire::WorkerHello& hello = member.hello->worker();
  const std::string& name = member.spec().name();
  if (Member* earlier = find_worker(name)) {
    // A supervisor runs one process per name, so a second worker from the same supervisor means that the first is dead.
    if (earlier->connected && earlier->hello->worker().supervisor() != hello.supervisor()) {
      dismiss(member, name_conflict(name), now);
      return false;
    }
    remove(*earlier, now);
  }
  const std::string& host = member.hello->host();
  const ResourceSet capacity = decode_needs(member.spec().capacity());
  member.role = Role::worker;
  member.peer =
      core_.add_worker({name, host, std::make_shared<const std::string>(hello.data_address()), capacity}, now);
  by_peer_[member.peer] = &member;
  specs_.refresh(name);
  if (const Member* supervisor = supervisor_of(member)) core_.set_deadline(member.peer, supervisor->deadline);
  commands_.emplace_back(
      WriteLog{log::Level::info, fmt::format("worker {} on {} joined, with {}", name, host, capacity.text())});
  commands_.emplace_back(RecordJoin{member.hello});
  welcome(member);
  if (const Member* supervisor = supervisor_of(member); supervisor != nullptr && supervisor->retiring) retire(member);
  return true;
}

// A client has no timeout, because people pause clients in debuggers. TCP keepalive notices if its machine has gone.
void Membership::queue_client(Member& member) {
  member.role = Role::queued_client;
  heartbeats_.stop(member);
  commands_.emplace_back(EnableKeepalive{member.id});
}

void Membership::add_client(Member& member) {
  member.role = Role::client;
  member.peer = core_.add_client();
  by_peer_[member.peer] = &member;
  commands_.emplace_back(WriteLog{log::Level::info, fmt::format("a client on {} connected: {}", member.hello->host(),
                                                                member.hello->client().program().path())});
  commands_.emplace_back(RequestPass{});
}

void Membership::welcome(const Member& member) {
  wire::Envelope envelope;
  envelope.mutable_welcome()->set_peer(number(member.peer));
  envelope.mutable_welcome()->set_ttl_ns(std::chrono::nanoseconds{settings_.worker_ttl}.count());
  envelope.mutable_welcome()->set_job(settings_.job);
  commands_.emplace_back(SendMessage{member.id, std::move(envelope)});
}

// Messages from members.

std::string Membership::on_heartbeat(Member& member, const wire::Heartbeat& heartbeat, Time now) {
  // Workers tend to have the same problem, such as a missing compiler, so one warning is enough.
  const std::string& problem = heartbeat.array_kernels().problem();
  const auto has_problem = [&](const Member& other) { return other.heartbeat->array_kernels().problem() == problem; };
  const bool is_new = !problem.empty() && !has_problem(member) &&
                      std::ranges::none_of(by_peer_, [&](const auto& entry) { return has_problem(*entry.second); });
  member.heartbeat = std::make_shared<wire::Heartbeat>(heartbeat);
  sample_cpu(member.cpu_usage, std::chrono::nanoseconds{heartbeat.cpu_time_ns()}, now);
  if (member.role == Role::supervisor && heartbeat.time_left_ns() > 0) {
    member.deadline = now + std::min<Duration>(std::chrono::nanoseconds{heartbeat.time_left_ns()}, forever);
    for (const wire::WorkerSpec& spec : member.specs()) {
      const Member* worker = find_worker(spec.name());
      if (worker != nullptr && supervisor_of(*worker) == &member) core_.set_deadline(worker->peer, member.deadline);
    }
  }
  return is_new ? problem : std::string{};
}

void Membership::on_exit_report(const Member& supervisor, const wire::WorkerExit& report, Time now) {
  if (report.cause() > number(WorkerExit::Cause::memory)) throw ProtocolError{"a worker exit has an unknown cause"};
  if (!specs_.belongs_to(report.name(), supervisor.id)) return;
  if (report.no_restart()) return on_worker_abandoned(supervisor, report);
  Member* worker = find_worker(report.name());
  if (worker == nullptr || worker->hello->pid() != report.pid()) return;  // That process has been removed already.
  if (!worker->connected) return remove_worker(*worker, decode_exit(report), true, now);
  core_.suspend(worker->peer);
  pending_exits_[worker->id] = {now + disconnect_timeout, decode_exit(report)};
}

// The supervisor has given up restarting a worker.
void Membership::on_worker_abandoned(const Member& supervisor, const wire::WorkerExit& report) {
  specs_.mark_failed(report.name());
  const std::string text = fmt::format("on {}: {}", supervisor.hello->host(), shortened(report.how(), 2000));
  forecast_.on_loss(text);
  commands_.emplace_back(RecordLoss{text});
  if (!settings_.is_local()) core_.warn(text);  // A local supervisor has already written this to the same log.
}

// Leaving.

void Membership::on_disconnected(Member& member, Time now) {
  mark_disconnected(member);
  if (member.role != Role::worker || pending_exits_.contains(member.id) || supervisor_of(member) == nullptr)
    return remove(member, now);
  // The worker's tasks are not rescheduled until the exit report says which were running. Otherwise a task that crashed
  // this worker would go on to crash the next one before anything had been recorded against it.
  core_.suspend(member.peer);
  pending_exits_[member.id] = {now + (member.spec().has_gpu() ? gpu_exit_report_timeout : exit_report_timeout)};
}

void Membership::on_protocol_error(Member& worker, const std::string& reason, Time now) {
  mark_disconnected(worker);
  remove_worker(worker, {WorkerExit::Cause::protocol_error, "was dropped for a message that it sent: " + reason}, true,
                now);
}

void Membership::retire(Member& member) {
  if (std::exchange(member.retiring, true)) return;
  if (member.role == Role::worker) {
    retiring_.insert(member.id);
    to_check_for_drain_.insert(member.id);
    return core_.drain(member.peer);
  }
  for (const wire::WorkerSpec& spec : member.specs()) {
    specs_.set_enabled(spec.name(), false);
    if (Member* worker = find_worker(spec.name())) retire(*worker);
  }
}

// An actor may have been placed since the autoscaler chose the job. The next demand tells it that the job stays.
void Membership::retire_job(const std::string& job, Time now) {
  for (const auto& [name, worker] : core_.workers()) {
    if (by_peer_.at(worker->id)->job() == job && has_immovable_actor(*worker)) return;
  }
  jobs_.retire(job, now);
  for (const auto& [key, supervisor] : supervisors_) {
    if (supervisor->job() == job) order_retirement(*supervisor);
  }
}

// Retires a supervisor that has not asked for it, and so must be told not to restart its workers.
void Membership::order_retirement(Member& supervisor) {
  wire::Control control;
  control.set_retire(true);
  send_control(supervisor, std::move(control));
  retire(supervisor);
}

void Membership::dismiss(Member& member, const Dismissal& dismissal, Time now) {
  send_dismissal(member, dismissal);
  remove(member, now);
}

void Membership::stop_worker(Member& worker, const std::string& how, const Dismissal& dismissal, Time now) {
  worker.retiring = true;
  send_dismissal(worker, dismissal);
  remove_worker(worker, {WorkerExit::Cause::infrastructure, how}, true, now);
}

void Membership::enable_specs(const Member& supervisor) {
  for (const wire::WorkerSpec& spec : supervisor.specs()) specs_.set_enabled(spec.name(), true);
}

// Time.

void Membership::tick(Time now, Duration elapsed, const ActivityProbe& has_activity) {
  overdue_ = heartbeats_.tick(elapsed, has_activity);
  if (!overdue_.empty()) spare_suspended_members();
  for (const auto& [id, pending] : pending_exits_) {
    if (pending.deadline <= now) overdue_.push_back(id);
  }
  // A drain can also end without a report from the worker, when other workers have copied its values.
  to_check_for_drain_ = retiring_;
}

// A suspended job goes on where it stopped, and a site that slices time suspends each job again and again. So its
// workers are dropped only after a longer silence, and only if there is some other worker.
void Membership::spare_suspended_members() {
  const bool has_other_worker = std::ranges::any_of(by_peer_, [&](const auto& entry) {
    const Member& member = *entry.second;
    return member.role == Role::worker && !member.retiring && !jobs_.is_suspended(member.job());
  });
  std::erase_if(overdue_, [&](MemberId id) {
    const Member& member = members_.at(id);
    return jobs_.is_suspended(member.job()) &&
           (!has_other_worker || heartbeats_.silence_of(member) / ttls_while_suspended < settings_.worker_ttl);
  });
}

void Membership::pass(Time now) {
  remove_overdue(now);
  if (!to_check_for_drain_.empty()) dismiss_drained_workers(now);
}

void Membership::remove_overdue(Time now) {
  for (std::size_t left = max_removals_per_pass; left > 0 && !overdue_.empty(); --left) {
    const auto found = members_.find(overdue_.back());
    overdue_.pop_back();
    if (found == members_.end()) continue;
    Member& member = found->second;
    if (pending_exits_.contains(member.id))
      remove(member, now);
    else if (member.connected && heartbeats_.has_timed_out(member))  // It may have spoken since the tick.
      drop_silent(member, now);
  }
}

void Membership::drop_silent(Member& member, Time now) {
  const std::string how = fmt::format("was silent for {} (--worker-ttl)", format_duration(settings_.worker_ttl));
  const Dismissal dismissal{wire::CloseNotice::DROPPED,
                            fmt::format("the scheduler dropped this process, which {}.", how)};
  if (member.role != Role::worker) return dismiss(member, dismissal, now);
  if (const Member* supervisor = supervisor_of(member)) {
    wire::Control control;
    control.set_kill_pid(member.hello->pid());
    send_control(*supervisor, std::move(control));
  }
  send_dismissal(member, dismissal);
  const char* cause = jobs_.is_suspended(member.job()) ? "Slurm has suspended its job"
                                                       : "it is frozen, or its node or the network is down";
  const WorkerExit exit{WorkerExit::Cause::infrastructure, fmt::format("{} and was dropped: {}", how, cause)};
  remove_worker(member, exit, false, now);
}

void Membership::dismiss_drained_workers(Time now) {
  for (const MemberId id : std::exchange(to_check_for_drain_, {})) {
    if (!retiring_.contains(id)) continue;
    Member& worker = members_.at(id);
    if (worker.connected && core_.drained(worker.peer))
      stop_worker(worker, "has drained", {wire::CloseNotice::SHUTDOWN, "it has handed over its work"}, now);
  }
}

// Removal.

void Membership::send_control(const Member& supervisor, wire::Control control) {
  wire::Envelope envelope;
  *envelope.mutable_control() = std::move(control);
  commands_.emplace_back(SendMessage{supervisor.id, std::move(envelope)});
}

void Membership::send_dismissal(Member& member, const Dismissal& dismissal) {
  if (dismissal.kind == wire::CloseNotice::REFUSED) {
    commands_.emplace_back(WriteLog{
        log::Level::warning,
        fmt::format("refused process {} on {}: {}", member.hello->pid(), member.hello->host(), dismissal.reason)});
  }
  if (!member.connected) return;
  wire::Envelope envelope;
  envelope.mutable_close_notice()->set_kind(dismissal.kind);
  envelope.mutable_close_notice()->set_reason(dismissal.reason);
  commands_.emplace_back(SendMessage{member.id, std::move(envelope)});
  commands_.emplace_back(CloseConnection{.member = member.id, .graceful = true});
  mark_disconnected(member);
}

void Membership::mark_disconnected(Member& member) {
  member.connected = false;
  heartbeats_.stop(member);
}

void Membership::remove(Member& member, Time now) {
  if (member.role == Role::worker) {
    const auto pending = pending_exits_.find(member.id);
    if (pending != pending_exits_.end() && pending->second.report)
      return remove_worker(member, *pending->second.report, true, now);
    const WorkerExit exit{WorkerExit::Cause::infrastructure, "lost its connection, and its supervisor did not say why"};
    return remove_worker(member, exit, false, now);
  }
  if (member.role == Role::client) {
    commands_.emplace_back(WriteLog{log::Level::info, fmt::format("the client on {} has left", member.hello->host())});
    core_.remove_peer(member.peer, {}, now);
  } else if (member.role == Role::supervisor) {
    supervisors_.erase(member.hello->supervisor().key());
    remove_specs(member, now);
  }
  erase(member);
}

// `explained` is false if the worker fell silent or vanished, and true if the scheduler or its supervisor knows why it
// ended.
void Membership::remove_worker(Member& worker, const WorkerExit& exit, bool explained, Time now) {
  const std::string& name = worker.spec().name();
  const std::string text = fmt::format("worker {} on {} {}", name, worker.hello->host(), exit.how);
  const std::string with_tasks = text + describe_suspects(exit, *core_.workers().at(name));
  commands_.emplace_back(
      WriteLog{worker.retiring || settings_.is_local() ? log::Level::info : log::Level::warning, with_tasks});
  forecast_.on_loss(text);
  commands_.emplace_back(RecordExit{name, exit.backtrace.empty() ? with_tasks : with_tasks + "\n" + exit.backtrace,
                                    worker.hello->host(), exit.how, core_.workers().at(name)->tasks_finished,
                                    worker.retiring && exit.cause == WorkerExit::Cause::infrastructure && explained});
  const bool on_purpose = exit.cause == WorkerExit::Cause::infrastructure && (worker.retiring || explained);
  if (!on_purpose) commands_.emplace_back(RecordLoss{text});

  jobs_.on_worker_left(worker.job(), core_.workers().at(name)->tasks_finished);
  core_.remove_peer(worker.peer, exit, now);
  specs_.refresh(name);
  erase(worker);
}

// The supervisor's connected workers stay, since the supervisor may only have lost its connection.
void Membership::remove_specs(const Member& supervisor, Time now) {
  for (const wire::WorkerSpec& spec : supervisor.specs()) {
    specs_.remove(spec.name());
    Member* worker = find_worker(spec.name());
    if (worker != nullptr && !worker->connected) remove(*worker, now);  // No exit report will come for it now.
  }
}

void Membership::erase(Member& member) {
  const MemberId id = member.id;
  if (member.connected) commands_.emplace_back(CloseConnection{.member = id, .graceful = false});
  mark_disconnected(member);
  by_peer_.erase(member.peer);
  retiring_.erase(id);
  pending_exits_.erase(id);
  members_.erase(id);
  commands_.emplace_back(RequestPass{});
}

// Queries.

const Member* Membership::find(MemberId id) const {
  const auto found = members_.find(id);
  return found == members_.end() ? nullptr : &found->second;
}

Member* Membership::find_worker(const std::string& name) const {
  const auto found = core_.workers().find(name);
  return found == core_.workers().end() ? nullptr : by_peer_.at(found->second->id);
}

const Member* Membership::supervisor_of(const Member& worker) const {
  const auto found = supervisors_.find(worker.hello->worker().supervisor());
  return found == supervisors_.end() ? nullptr : found->second;
}

std::vector<Member*> Membership::workers() {
  std::vector<Member*> list;
  list.reserve(core_.workers().size());
  for (const auto& [name, state] : core_.workers()) list.push_back(by_peer_.at(state->id));
  return list;
}

void Membership::check_invariants() const {
  std::map<Role, std::size_t> counts;
  std::size_t retiring = 0;
  std::size_t exiting = 0;
  for (const auto& [id, member] : members_) {
    ++counts[member.role];
    const bool has_peer = member.role == Role::client || member.role == Role::worker;
    WEFT_CHECK(find_peer(member.peer) == (has_peer ? &member : nullptr));
    WEFT_CHECK(HeartbeatMonitor::is_monitored(member) == (member.connected && !member.is_client()));
    WEFT_CHECK(member.connected || member.role == Role::worker);
    if (member.role == Role::supervisor) {
      WEFT_CHECK(supervisors_.at(member.hello->supervisor().key()) == &member);
      for (const wire::WorkerSpec& spec : member.specs()) WEFT_CHECK(specs_.belongs_to(spec.name(), id));
    }
    if (member.role != Role::worker) continue;
    const auto& state = *core_.workers().at(member.spec().name());
    const auto pending = pending_exits_.find(id);
    const bool is_exiting = pending != pending_exits_.end();
    WEFT_CHECK(state.id == member.peer && state.suspended == is_exiting && state.draining == member.retiring);
    WEFT_CHECK(member.connected == (!is_exiting || pending->second.report.has_value()));
    WEFT_CHECK(retiring_.contains(id) == member.retiring);
    retiring += member.retiring;
    exiting += is_exiting;
  }
  WEFT_CHECK(counts[Role::worker] == core_.workers().size() && counts[Role::supervisor] == supervisors_.size());
  WEFT_CHECK(counts[Role::worker] + counts[Role::client] == by_peer_.size());
  WEFT_CHECK(retiring == retiring_.size() && exiting == pending_exits_.size());
  specs_.check_invariants();
}

}  // namespace weft::detail::scheduler
