#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// Sends the results of this worker's tasks straight to the workers whose planned tasks read them, and takes in the
/// results that those push here. A push only saves time: the reader also holds the task, so the scheduler tells it of
/// any result that is not pushed, or is lost on the way.
class ResultPusher {
 public:
  explicit ResultPusher(const Context& context) : context_{context} {}

  void add(PushOrder order);
  /// Call this when a reported task has its outcome, or is about to be returned.
  void on_task_leaving(const LocalTask& task) {
    if (task.has_pushes) carry_out(*task.future);
  }
  /// Another worker has pushed this value.
  void receive(TaskId id, Bytes value);

  void check_invariants() const;

 private:
  void carry_out(const FutureState& future);
  void push(const FutureState& future, const std::string& address);

  const Context& context_;
  absl::flat_hash_map<TaskId, absl::InlinedVector<AddressPtr, 1>> receivers_;
};

}  // namespace weft::detail::worker
