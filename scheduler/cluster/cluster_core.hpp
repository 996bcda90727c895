#pragma once

#include <wire.pb.h>

#include <string>
#include <utility>

#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/commands.hpp"
#include "scheduler/cluster/demand_estimator.hpp"
#include "scheduler/cluster/job_end_announcer.hpp"
#include "scheduler/cluster/membership.hpp"
#include "scheduler/cluster/pending_requests.hpp"
#include "scheduler/cluster/program_registry.hpp"
#include "scheduler/cluster/quarantine_table.hpp"
#include "scheduler/cluster/settings.hpp"
#include "scheduler/cluster/worker_forecast.hpp"
#include "scheduler/cluster/worker_spec_table.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// The scheduler's decisions about processes, as SchedulerCore makes those about tasks. It routes each event to the
/// components of this folder, each of which uses only those that are declared before it below.
///
/// It does no I/O and reads no clock, so the simulator runs it unchanged. The owner carries out `take_commands` after
/// each event, and calls `pass` after a batch of events and for as long as `wants_pass` is true. An event that throws
/// ProtocolError must be followed by `on_protocol_error` for its sender.
class ClusterCore {
 public:
  ClusterCore(ClusterSettings settings, SchedulerCore& core) : settings_{std::move(settings)}, core_{core} {}
  ClusterCore(const ClusterCore&) = delete;
  ClusterCore& operator=(const ClusterCore&) = delete;

  // Events from connections. `until_tick` is the longest that the next tick may be away.

  void on_connected(MemberId id, Duration until_tick) { membership_.on_connected(id, until_tick); }
  /// Call it first for every message. It returns the sender, which the next three methods take.
  [[nodiscard]] Member& on_received(MemberId id, const wire::Envelope& envelope, Duration until_tick);
  /// The sender must be an admitted client or a worker.
  void on_report(const Member& sender, Report& report, Time now) {
    core_.receive(sender.peer, report, now);
    membership_.on_report(sender);
  }
  /// Returns a warning for the user, or an empty string.
  [[nodiscard]] std::string on_heartbeat(Member& sender, const wire::Heartbeat& heartbeat, Time now) {
    return membership_.on_heartbeat(sender, heartbeat, now);
  }
  /// Takes a hello, a request for PendingRequests, an exit report, a quarantine or a wish to retire. Any other message
  /// is a ProtocolError. The sender may be removed.
  void on_message(Member& sender, const wire::Envelope& envelope, Time now);
  /// The peer has closed the connection. It is not called after a CloseConnection command.
  void on_disconnected(MemberId id, Time now);
  /// The same, if the owner has closed the connection because of an invalid message.
  void on_protocol_error(MemberId id, const std::string& reason, Time now);

  // Events from the autoscaler.

  void set_autoscaler_status(AutoscalerStatus status, Time now) {
    jobs_.set_status(std::move(status));
    job_ends_.announce_to_all(now);
  }
  void retire_job(const std::string& job, Time now) { membership_.retire_job(job, now); }

  // Time. These two also drive SchedulerCore.

  /// Call it a few times a second, and `pass` after it. `elapsed` is the planned interval, not a measured one.
  void tick(Time now, Duration elapsed, const ActivityProbe& has_activity);
  void pass(Time now);
  /// Call it after `pass`, once SchedulerCore has been given everything else that may settle a request.
  void answer_requests() {
    if (!requests_.empty()) requests_.answer_ready();
  }
  [[nodiscard]] bool wants_pass() const { return core_.wants_pass() || membership_.wants_pass(); }

  [[nodiscard]] ClusterCommands take_commands() { return std::exchange(commands_, {}); }

  [[nodiscard]] const BatchJobs& jobs() const { return jobs_; }
  [[nodiscard]] const WorkerSpecTable& specs() const { return specs_; }
  [[nodiscard]] const WorkerForecast& forecast() const { return forecast_; }
  [[nodiscard]] const QuarantineTable& quarantines() const { return quarantines_; }
  [[nodiscard]] const Membership& membership() const { return membership_; }
  [[nodiscard]] const ProgramRegistry& programs() const { return programs_; }
  [[nodiscard]] DemandEstimator& demand() { return demand_; }

  /// Walks every member, so only tests call it.
  void check_invariants() const;

 private:
  void on_hello(Member& member, const wire::Hello& hello, Time now);

  ClusterSettings settings_;
  SchedulerCore& core_;
  ClusterCommands commands_;

  BatchJobs jobs_;
  WorkerSpecTable specs_{core_};
  WorkerForecast forecast_{settings_, core_, jobs_, specs_};
  QuarantineTable quarantines_{settings_, core_, forecast_};
  Membership membership_{settings_, core_, jobs_, specs_, forecast_, commands_};
  ProgramRegistry programs_{settings_, core_, membership_, jobs_, commands_};
  PendingRequests requests_{settings_, core_, membership_, jobs_, forecast_, commands_};
  JobEndAnnouncer job_ends_{membership_, jobs_, commands_};
  DemandEstimator demand_{core_, membership_, jobs_, quarantines_};
};

}  // namespace weft::detail::scheduler
