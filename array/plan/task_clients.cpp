#include "array/plan/task_clients.hpp"

#include <algorithm>

#include <wire.pb.h>

#include "array/execution/common/reduction_states.hpp"
#include "client/session/session.hpp"

namespace weft::detail::arrays {
namespace {

void await_worker() {}
WEFT_TASK(await_worker, "array.await_worker");

std::unique_ptr<wire::Reply> list_workers(const Client& client) {
  wire::Request request;
  request.set_workers(0);
  return Session::of(client).request(request);
}

/// Whether the client's options, or else its workers, call for GPUs.
bool should_use_gpus(const Client& client) {
  const TaskOptions options = client.options();
  if (options.gpus) return *options.gpus > 0;
  std::unique_ptr<wire::Reply> cluster = list_workers(client);
  if (cluster->job_worker().gpus() != 0 && options.workers.empty()) return true;
  if (!cluster->has_job_worker() && cluster->workers().empty()) {
    // Waits for a first worker, since a guess could leave an allocation's GPUs idle for the whole run. Waiting through
    // a task gives the wait a timeout and an explanation in the status.
    client.submit(await_worker).get();
    cluster = list_workers(client);
  }
  return std::ranges::any_of(cluster->workers(), [&](const wire::WorkerInfo& worker) {
    return worker.gpus() != 0 && (options.workers.empty() || std::ranges::count(options.workers, worker.name()) != 0);
  });
}

/// Declares the memory of a large result. The scheduler then runs only as many such tasks at once as fit, and a result
/// that fits nowhere fails with an error instead of getting its worker killed.
Client with_declared_memory(const Client& client, const ChunkSpec& spec) {
  constexpr std::uint64_t min_declared_bytes = std::uint64_t{64} << 20;
  const std::uint64_t count = element_count(result_shape(spec));
  const std::uint64_t width =
      spec.reduction != Reduction::none ? state_size(spec.reduction) : size_of(spec.program.steps.back().result);
  const std::uint64_t bytes = std::min(count, std::uint64_t{1} << 56) * width;
  if (bytes < min_declared_bytes || bytes <= client.options().memory.value_or(0)) return client;
  return client.with({.memory = bytes});
}

}  // namespace

TaskClients::TaskClients(const Client& client)
    : uses_gpus_{should_use_gpus(client)},
      is_durable_{client.options().durable.value_or(false)},
      user_{client},
      host_{client.with({.gpus = 0})},
      gpu_{client.with({.gpus = 1})},
      transient_{host_.with({.durable = false})} {}

Client TaskClients::for_chunk(const ChunkSpec& spec, bool uses_gpu, bool is_result) const {
  const bool is_reduction = spec.reduction != Reduction::none;
  // A GPU task may still need host memory: for a reduction's states, or for a copy that is too large for the GPU.
  const bool stays_on_gpu = uses_gpu && !is_reduction && !is_copy_only(spec.program);
  Client client = stays_on_gpu ? gpu_ : with_declared_memory(uses_gpu ? gpu_ : host_, spec);
  // A checkpoint stores reductions and results, but not the intermediate chunks that lead to them.
  if (is_durable_ && !is_reduction && !is_result) return client.with({.durable = false});
  return client;
}

}  // namespace weft::detail::arrays
