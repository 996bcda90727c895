#pragma once

#include <optional>

#include "launch/autoscaler/job_table.hpp"
#include "launch/autoscaler/managed_cluster.hpp"
#include "launch/autoscaler/policy.hpp"

namespace weft::detail::launch {

/// Computes how many jobs the cluster should have, from its backlog, its shortages and the results that it holds.
class ScalingTarget {
 public:
  ScalingTarget(const ScalingPolicy& policy, int slots_per_job)
      : cooldown_{policy.scale_up_cooldown}, slots_per_job_{slots_per_job} {}

  /// The first worker of a job has connected.
  void on_joined(Time now) { last_join_ = now; }
  void update(const Demand& demand, const JobTable& table, JobRange range, Time now);

  [[nodiscard]] int jobs() const { return jobs_; }

 private:
  Duration cooldown_;
  int slots_per_job_;
  int jobs_ = 0;
  int jobs_for_shortage_ = 0;  ///< The jobs wanted because of memory pressure or a lack of resources.
  std::optional<Time> last_join_;
};

}  // namespace weft::detail::launch
