#pragma once

#include <wire.pb.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/commands.hpp"
#include "scheduler/cluster/membership.hpp"
#include "scheduler/cluster/settings.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// Decides which program the workers run, and which clients are served. A task travels as a function's name, so the
/// whole cluster runs one build at a time, and clients of other builds wait in a queue.
///
/// A *run* begins when a client is admitted to an unused cluster, and ends when no client and no detached task is left.
/// Each run gets new worker processes, so that its tasks see what they would on a local cluster. Only workers that were
/// started with --program are kept from one run to the next.
class ProgramRegistry {
 public:
  ProgramRegistry(const ClusterSettings& settings, SchedulerCore& core, Membership& membership, const BatchJobs& jobs,
                  ClusterCommands& commands);

  /// Admits a client of the current run's build at once, unless one of another build is queued. Queues any other.
  void on_client_hello(Member& client, Time now);
  /// Call it before Membership removes the client.
  void on_client_disconnected(const Member& client);
  /// Returns why a worker that has said hello may not join the current run, or nothing if it may.
  [[nodiscard]] std::optional<Dismissal> check_worker(const Member& worker) const;
  void on_worker_joined(Member& worker);
  void on_supervisor_joined(const Member& supervisor);
  /// Starts the next run, if a client is queued and the last run is over. Call it at least once in each tick.
  void pass(Time now);

  [[nodiscard]] bool has_run() const { return !clients_.empty() || core_.has_detached_tasks(); }
  /// Admitted clients only.
  [[nodiscard]] std::size_t client_count() const { return clients_.size(); }
  /// The program of the current run, or else of the last one.
  [[nodiscard]] const wire::Program& program() const { return program_; }

  /// Checks that all clients and workers of a run have its build. Only tests call it.
  void check_invariants() const;

 private:
  struct AdmittedClient {
    bool warned_of_fixed_program = false;  // A client gets at most one warning about workers started with --program.
  };

  [[nodiscard]] bool has_current_build(MemberId client) const;
  void admit_queued_clients(Time now);
  void admit(Member& client);
  [[nodiscard]] bool begin_run(Member& client, Time now);
  [[nodiscard]] bool can_get_workers(const std::vector<Member*>& outdated) const;
  void stop_outdated(Member& worker, Time now);
  void send_program(const Member& supervisor);
  void send_folder(Member& worker);
  void warn_of_fixed_program(MemberId client, const Member& worker);
  void warn(MemberId client, std::vector<std::string> warnings);
  [[nodiscard]] Dismissal build_mismatch(const Member& worker, const wire::Program& wanted) const;

  const ClusterSettings& settings_;
  SchedulerCore& core_;
  Membership& membership_;
  const BatchJobs& jobs_;
  ClusterCommands& commands_;

  std::deque<MemberId> queue_;
  std::map<MemberId, AdmittedClient> clients_;
  wire::Program program_;
  std::uint64_t run_count_ = 0;
  // A client of the current build waits behind one of another build, so that the run can end. But the run may be
  // waiting for that client, so it is admitted after a timeout, which doubles each time until the runs' own clients end
  // sooner.
  static constexpr Duration first_yield_timeout = std::chrono::seconds{10};
  Duration yield_timeout_ = first_yield_timeout;
  Time yield_until_ = never;
};

}  // namespace weft::detail::scheduler
