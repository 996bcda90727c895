#pragma once

#include <vector>

#include "common/protocol/messages.hpp"
#include "scheduler/core/archive.hpp"

namespace weft::detail {

/// The calls of `Client::setup` that every new worker is to run, oldest first. They are no tasks to the scheduler: each
/// worker runs its own copy, and holds back or fails the tasks that come after it.
class SetupRegistry {
 public:
  struct Setup {
    TaskSpec call;
    Key key;  ///< Of this call and its client's earlier ones, if there is a checkpoint.
  };

  /// Throws ProtocolError unless it is a setup as a client makes them.
  static void check(PeerId sender, const TaskSpec& call);

  const Setup& add(TaskSpec call, Key key);
  void drop(TaskId id);

  [[nodiscard]] const std::vector<Setup>& all() const { return setups_; }
  /// Null if it has been dropped.
  [[nodiscard]] const Setup* find(TaskId id) const;

 private:
  std::vector<Setup> setups_;
};

}  // namespace weft::detail
