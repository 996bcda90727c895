#pragma once

#include "common/base/time.hpp"
#include "scheduler/cluster/autoscaling.hpp"
#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/membership.hpp"
#include "scheduler/cluster/quarantine_table.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// Works out for the autoscaler how many slots the cluster could use, and which jobs are idle.
class DemandEstimator {
 public:
  DemandEstimator(const SchedulerCore& core, const Membership& membership, BatchJobs& jobs,
                  const QuarantineTable& quarantines)
      : core_{core}, membership_{membership}, jobs_{jobs}, quarantines_{quarantines} {}

  /// The demand is empty if the cluster has no autoscaler.
  [[nodiscard]] WorkerDemand estimate(Time now);
  /// Takes how long the `estimate` at `began` took. An estimate looks at every worker, so in a large cluster it is
  /// reused for fifty times as long as it took to make.
  void note_cost(Time began, Duration cost);

 private:
  void add_task_demand(WorkerDemand& demand) const;
  void add_jobs(WorkerDemand& demand, Time now);
  void add_bad_hosts(WorkerDemand& demand) const;

  const SchedulerCore& core_;
  const Membership& membership_;
  BatchJobs& jobs_;
  const QuarantineTable& quarantines_;

  WorkerDemand cached_;
  Time cached_until_{};
};

}  // namespace weft::detail::scheduler
