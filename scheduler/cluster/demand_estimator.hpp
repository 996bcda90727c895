#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "scheduler/cluster/autoscaling.hpp"
#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/membership.hpp"
#include "scheduler/cluster/pool_demand.hpp"
#include "scheduler/cluster/quarantine_table.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// Works out for each autoscaler how many slots of its pool the cluster could use, and which jobs are idle.
class DemandEstimator {
 public:
  DemandEstimator(const SchedulerCore& core, const Membership& membership, BatchJobs& jobs,
                  const QuarantineTable& quarantines)
      : core_{core}, membership_{membership}, jobs_{jobs}, quarantines_{quarantines} {}

  /// The pool's autoscaler must have sent its status.
  [[nodiscard]] WorkerDemand estimate(std::size_t pool, Time now);
  /// Takes how long the `estimate` at `began` took. An estimate looks at every worker, so in a large cluster it is
  /// reused for fifty times as long as it took to make.
  void note_cost(Time began, Duration cost);

 private:
  /// What the workers of one job have.
  struct JobUse {
    WorkerDemand::Job job;
    bool has_own_tasks = false;
    bool has_other_tasks = false;
    bool has_movable_results = false;
  };
  using JobUses = std::map<std::string, JobUse>;

  void refresh(Time now);
  void observe_workers();
  [[nodiscard]] JobUses list_jobs() const;
  void find_immovable_actors(JobUses& uses) const;
  void add_workers(PoolDemand& demand, JobUses& uses, Time now) const;
  void add_ready_tasks(PoolDemand& demand) const;
  void add_shared_part(PoolDemand& demand, const Task& part, std::uint64_t parts) const;
  [[nodiscard]] std::vector<std::string> bad_hosts() const;

  const SchedulerCore& core_;
  const Membership& membership_;
  BatchJobs& jobs_;
  const QuarantineTable& quarantines_;

  std::vector<WorkerDemand> cached_;  ///< One for each pool.
  Time cached_until_{};
};

}  // namespace weft::detail::scheduler
