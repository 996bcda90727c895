#pragma once

#include <wire.pb.h>

#include <cstddef>
#include <map>
#include <vector>

#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/commands.hpp"
#include "scheduler/cluster/membership.hpp"
#include "scheduler/cluster/settings.hpp"
#include "scheduler/cluster/worker_forecast.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// A member that has more unanswered requests than this is disconnected.
inline constexpr std::size_t max_pending_requests = 4096;

/// Holds the requests that are answered only once a condition is true: enough workers have joined, a cluster of fixed
/// size is complete, a value has been replicated, or a client may leave without ending detached tasks or the last calls
/// of its actors.
class PendingRequests {
 public:
  PendingRequests(const ClusterSettings& settings, SchedulerCore& core, const Membership& membership,
                  const BatchJobs& jobs, const WorkerForecast& forecast, ClusterCommands& commands);

  /// Throws ProtocolError if the request has no known kind, or the member has too many.
  void add(MemberId member, const wire::Request& request);
  /// Answers the requests whose condition has become true, and forgets those of members that have gone.
  void answer_ready();
  [[nodiscard]] bool empty() const { return requests_.empty(); }

 private:
  [[nodiscard]] bool try_to_answer(MemberId member, const wire::Request& request);
  [[nodiscard]] bool is_ready(MemberId member, const wire::Request& request);
  void list_workers(wire::Reply& reply) const;

  const ClusterSettings& settings_;
  SchedulerCore& core_;
  const Membership& membership_;
  const BatchJobs& jobs_;
  const WorkerForecast& forecast_;
  ClusterCommands& commands_;

  std::map<MemberId, std::vector<wire::Request>> requests_;  // Each member's oldest request is first.
};

}  // namespace weft::detail::scheduler
