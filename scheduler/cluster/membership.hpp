#pragma once

#include <absl/container/flat_hash_map.h>
#include <wire.pb.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/commands.hpp"
#include "scheduler/cluster/heartbeat_monitor.hpp"
#include "scheduler/cluster/member.hpp"
#include "scheduler/cluster/settings.hpp"
#include "scheduler/cluster/worker_forecast.hpp"
#include "scheduler/cluster/worker_spec_table.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// The last message to a member that the scheduler disconnects.
struct Dismissal {
  wire::CloseNotice::Kind kind;
  std::string reason;
};

/// Decides who belongs to the cluster, and is the only class that adds peers to SchedulerCore or removes them.
///
/// A worker leaves in one of these ways:
/// - It dies. Its connection closes and its supervisor sends an exit report, in either order. The worker is suspended
///   at the first of the two, and removed at the second or after a timeout.
/// - It is silent for the worker ttl. It is dropped, and its supervisor is told to kill it. A worker whose job Slurm
///   has suspended gets longer.
/// - It sends an invalid message. That counts as a crash, so that a task which causes it is not retried for ever.
/// - It retires. It is dismissed once it has drained.
/// - A restarted worker of the same name replaces it, or ProgramRegistry stops it.
///
/// A method that may remove a member invalidates references to that member.
class Membership {
 public:
  Membership(const ClusterSettings& settings, SchedulerCore& core, BatchJobs& jobs, WorkerSpecTable& specs,
             WorkerForecast& forecast, ClusterCommands& commands);

  // Joining. A method that returns false has refused the member and removed it.

  void on_connected(MemberId id, Duration until_tick);
  /// Stores the member's hello. The member is an observer until one of the methods below gives it another role.
  [[nodiscard]] bool identify(Member& member, const wire::Hello& hello, Time now);
  [[nodiscard]] bool add_supervisor(Member& member, Time now);
  /// The worker's spec must have passed `validate_spec`.
  [[nodiscard]] bool add_worker(Member& member, Time now);
  void queue_client(Member& member);
  void add_client(Member& member);
  /// Sends the welcome. `add_supervisor` and `add_worker` do so themselves.
  void welcome(const Member& member);

  // Messages from members.

  /// Call it for every message.
  void on_heard(Member& member, Duration until_tick) {
    if (HeartbeatMonitor::is_monitored(member)) heartbeats_.restart(member, until_tick);
  }
  /// Call it for every report, since a report may be what completes a worker's drain.
  void on_report(const Member& member) {
    if (member.retiring) to_check_for_drain_.insert(member.id);
  }
  /// Returns the heartbeat's problem with array kernels if no peer has that problem yet, and otherwise an empty string.
  [[nodiscard]] std::string on_heartbeat(Member& member, const wire::Heartbeat& heartbeat, Time now);
  void on_exit_report(const Member& supervisor, const wire::WorkerExit& report, Time now);

  // Leaving.

  void on_disconnected(Member& member, Time now);
  /// The worker's connection has been closed because of an invalid message.
  void on_protocol_error(Member& worker, const std::string& reason, Time now);
  /// Drains a worker, or all the workers of a supervisor.
  void retire(Member& member);
  void retire_job(const std::string& job, Time now);
  /// Sends the member the reason, and removes it.
  void dismiss(Member& member, const Dismissal& dismissal, Time now);
  /// Dismisses a worker on purpose, which does not count as a loss. `how` completes "worker NAME on HOST ...".
  void stop_worker(Member& worker, const std::string& how, const Dismissal& dismissal, Time now);

  /// Expects all of the supervisor's workers again, including those that failed with an earlier program.
  void enable_specs(const Member& supervisor);

  // Time.

  /// Finds the members that are overdue: the silent ones, and dead workers whose timeout has passed. Passes
  /// then remove them.
  void tick(Time now, Duration elapsed, const ActivityProbe& has_activity);
  /// Removes some overdue members, and dismisses drained workers.
  void pass(Time now);
  [[nodiscard]] bool wants_pass() const { return !overdue_.empty(); }

  // Queries. Those that return a pointer return null if there is no such member.

  [[nodiscard]] Member& at(MemberId id) { return members_.at(id); }
  [[nodiscard]] const Member* find(MemberId id) const;
  [[nodiscard]] const Member* find_peer(PeerId peer) const {
    const auto found = by_peer_.find(peer);
    return found == by_peer_.end() ? nullptr : found->second;
  }
  [[nodiscard]] const Member* supervisor_of(const Member& worker) const;
  /// In the order of their names.
  [[nodiscard]] std::vector<Member*> workers();
  /// By the random key that each supervisor's workers repeat in their hello.
  [[nodiscard]] const std::map<std::uint64_t, Member*>& supervisors() const { return supervisors_; }
  [[nodiscard]] bool has_missed_heartbeat(const Member& member) const {
    return heartbeats_.has_missed_heartbeat(member);
  }
  /// For how long a worker or supervisor has been silent, if that is longer than a healthy one ever is.
  [[nodiscard]] std::optional<Duration> unusual_silence_of(const Member& member) const {
    return heartbeats_.is_unusually_silent(member) ? std::optional{heartbeats_.silence_of(member)} : std::nullopt;
  }
  [[nodiscard]] std::size_t size() const { return members_.size(); }
  [[nodiscard]] bool has_retiring_workers() const { return !retiring_.empty(); }

  /// Checks the indexes against the members and against SchedulerCore. Only tests call it.
  void check_invariants() const;

 private:
  /// A worker for which only one of the disconnect and the exit report has arrived.
  struct PendingExit {
    Time deadline;
    std::optional<WorkerExit> report{};  // Empty if the disconnect came first.
  };

  [[nodiscard]] Member* find_worker(const std::string& name) const;
  void on_worker_abandoned(const Member& supervisor, const wire::WorkerExit& report);
  void order_retirement(Member& supervisor);
  void spare_suspended_members();
  void remove_overdue(Time now);
  void drop_silent(Member& member, Time now);
  void dismiss_drained_workers(Time now);

  void send_control(const Member& supervisor, wire::Control control);
  void send_dismissal(Member& member, const Dismissal& dismissal);
  void mark_disconnected(Member& member);
  void remove(Member& member, Time now);
  void remove_worker(Member& worker, const WorkerExit& exit, bool explained, Time now);
  void remove_specs(const Member& supervisor, Time now);
  void erase(Member& member);

  const ClusterSettings& settings_;
  SchedulerCore& core_;
  BatchJobs& jobs_;
  WorkerSpecTable& specs_;
  WorkerForecast& forecast_;
  ClusterCommands& commands_;

  std::map<MemberId, Member> members_;
  absl::flat_hash_map<PeerId, Member*> by_peer_;
  std::map<std::uint64_t, Member*> supervisors_;
  HeartbeatMonitor heartbeats_{settings_.worker_ttl};

  std::set<MemberId> retiring_;            // Workers that are draining.
  std::set<MemberId> to_check_for_drain_;  // Retiring workers that may have drained since the last pass.
  std::map<MemberId, PendingExit> pending_exits_;
  std::vector<MemberId> overdue_;  // Found by the last tick, and not removed yet.
};

}  // namespace weft::detail::scheduler
