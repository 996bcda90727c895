#pragma once

#include <map>

#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/commands.hpp"
#include "scheduler/cluster/membership.hpp"

namespace weft::detail::scheduler {

/// Tells supervisors when Slurm will end their jobs, as the autoscaler sees it. That time moves when a job is preempted
/// with a grace time, gets another time limit, or resumes, and Slurm tells a batch script of none of these.
class JobEndAnnouncer {
 public:
  JobEndAnnouncer(const Membership& membership, const BatchJobs& jobs, ClusterCommands& commands)
      : membership_{membership}, jobs_{jobs}, commands_{commands} {}

  /// Tells the supervisor, unless it has been told the same before.
  void announce(const Member& supervisor, Time now);
  void announce_to_all(Time now);

 private:
  const Membership& membership_;
  const BatchJobs& jobs_;
  ClusterCommands& commands_;

  std::map<MemberId, Time> announced_;
};

}  // namespace weft::detail::scheduler
