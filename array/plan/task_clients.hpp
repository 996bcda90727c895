#pragma once

#include <weft/client.hpp>

#include "array/graph/chunk_operation.hpp"

namespace weft::detail::arrays {

/// Decides the task options of one computation. Each kind of task is submitted through a Client with its options.
class TaskClients {
 public:
  /// Decides whether the computation uses GPUs, which may wait for the first worker to join.
  explicit TaskClients(const Client& client);

  [[nodiscard]] bool uses_gpus() const { return uses_gpus_; }
  [[nodiscard]] bool is_durable() const { return is_durable_; }

  /// `is_result` says whether the task makes a chunk of an array that the user asked for.
  [[nodiscard]] Client for_task(const TaskRequest& task, bool is_result) const;

 private:
  bool uses_gpus_;
  bool is_durable_;
  Client user_;
  Client host_;
  Client gpu_;
};

}  // namespace weft::detail::arrays
