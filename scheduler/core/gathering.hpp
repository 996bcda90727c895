#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "scheduler/core/task.hpp"

namespace weft::detail {

/// The members of a gang, from the first one's arrival until all have succeeded or one has failed for good. They are
/// all pending for that long. While they wait for workers, the first stands for the rest in a pool.
struct Gathering {
  enum class Phase : std::uint8_t {
    mustering,  ///< None is on a worker.
    running,    ///< All are.
    breaking,   ///< This try is over, and some have yet to leave their workers.
  };

  /// Ids rise with the rank.
  [[nodiscard]] std::size_t rank_of(const Task& member) const {
    const auto earlier = [](const Task* a, const Task* b) { return a->id < b->id; };
    return static_cast<std::size_t>(std::lower_bound(members.begin(), members.end(), &member, earlier) -
                                    members.begin());
  }

  TaskPolicyPtr policy;
  std::size_t size = 0;
  std::size_t submitted = 0;
  std::vector<Task*> members{};
  FailurePtr failure{};  ///< For those that are submitted after it.

  Phase phase = Phase::mustering;
  std::size_t mustered = 0;  ///< Those before this rank were seen to have their inputs.
  std::size_t on_workers = 0;
  bool began = false;  ///< The members' own code has run in this try.
  bool lost_a_worker = false;
  FailurePtr setback{};

  Collective::Kind meeting = Collective::Kind::start;
  std::vector<std::optional<Value>> brought{};  ///< By rank, to the meeting that is under way.
  std::size_t arrived = 0;

  /// For how long it keeps workers earmarked against nested tasks, which what they run may need in ways that nobody
  /// sees.
  Duration patience = std::chrono::seconds{30};
};

/// The workers that one gang waits for. Tasks that would take what it needs stay off them, or it could wait for ever.
struct Earmarks {
  TaskId leader{};
  std::int32_t priority = 0;
  std::vector<PeerId> workers{};
  Time since{};
  Time next_review{};
  bool yield_to_nested = false;
};

}  // namespace weft::detail
