#pragma once

#include <weft/client.hpp>

#include "array/execution/common/chunk_spec.hpp"

namespace weft::detail::arrays {

/// Decides the task options of one computation. Each kind of task is submitted through a Client with its options.
class TaskClients {
 public:
  /// Decides whether the computation uses GPUs, which may wait for the first worker to join.
  explicit TaskClients(const Client& client);

  [[nodiscard]] bool uses_gpus() const { return uses_gpus_; }

  /// For the functions given to `map_blocks`, which run with the user's options unchanged.
  [[nodiscard]] const Client& user() const { return user_; }
  /// For weft's own tasks that run on the CPU.
  [[nodiscard]] const Client& host() const { return host_; }
  /// For CPU tasks that only pass values on, whose results a checkpoint should not store.
  [[nodiscard]] const Client& transient() const { return transient_; }
  /// For the task that runs `spec`. `is_result` says whether the user asked for the array that the task helps to make.
  [[nodiscard]] Client for_chunk(const ChunkSpec& spec, bool uses_gpu, bool is_result) const;

 private:
  bool uses_gpus_;
  bool is_durable_;
  Client user_;
  Client host_;
  Client gpu_;
  Client transient_;
};

}  // namespace weft::detail::arrays
