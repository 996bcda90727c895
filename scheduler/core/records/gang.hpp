#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// The members of a gang, from the first member's submission until all have succeeded or one has failed for good.
/// Every member is pending for that whole time. While the gang waits for workers, only its leader is in a pool.
struct Gang {
  enum class Phase : std::uint8_t {
    assembling,  ///< No member is on a worker.
    running,     ///< Every member is on a worker.
    aborting,    ///< The current try is over, and some members have yet to leave their workers.
  };

  [[nodiscard]] Task& leader() const { return *members.front(); }
  [[nodiscard]] std::size_t rank_of(const Task& member) const {
    const auto earlier = [](const Task* a, const Task* b) { return a->id < b->id; };
    return static_cast<std::size_t>(std::lower_bound(members.begin(), members.end(), &member, earlier) -
                                    members.begin());
  }

  TaskPolicyPtr policy;
  std::size_t size = 0;
  std::size_t submitted = 0;
  std::vector<Task*> members{};  ///< In order of rank, which is also the order of their ids.
  FailurePtr failure{};          ///< The gang's final failure, which members that are submitted later get too.

  Phase phase = Phase::assembling;
  std::size_t members_ready = 0;  ///< Every member below this rank was seen to have its inputs.
  std::size_t members_on_workers = 0;
  bool started = false;         ///< The members' own code has run in the current try.
  bool lost_a_worker = false;   ///< A member's worker has died in the current try.
  FailurePtr member_failure{};  ///< The failure that aborted the current try, if a member reported one.

  Collective::Kind collective = Collective::Kind::start;  ///< The kind of the collective in progress.
  std::vector<std::optional<Value>> contributions{};      ///< What each rank has sent to that collective.
  std::size_t arrived = 0;                                ///< How many ranks have reached that collective.

  /// How long the gang's reservation holds before it lets other tasks through once. The tasks that occupy the reserved
  /// workers may depend on those other tasks in ways that the scheduler cannot see. The timeout doubles each time.
  Duration reservation_timeout = std::chrono::seconds{30};
  /// When a worker first lacked the time for the gang's next try. WorkerDeadlines sets it.
  std::optional<Time> lacks_time_since{};
};

}  // namespace weft::detail::scheduler
