#include "array/plan/task_clients.hpp"

#include <algorithm>

#include <wire.pb.h>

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
Client with_declared_memory(const Client& client, double result_bytes) {
  constexpr std::uint64_t min_declared_bytes = std::uint64_t{64} << 20;
  const auto bytes = static_cast<std::uint64_t>(std::min(result_bytes, 0x1p62));
  if (bytes < min_declared_bytes || bytes <= client.options().memory.value_or(0)) return client;
  return client.with({.memory = bytes});
}

}  // namespace

TaskClients::TaskClients(const Client& client)
    : uses_gpus_{should_use_gpus(client)},
      is_durable_{client.options().durable.value_or(false)},
      user_{client},
      host_{client.with({.gpus = 0})},
      gpu_{client.with({.gpus = 1})} {}

Client TaskClients::for_task(const TaskRequest& task, bool is_result) const {
  if (task.is_user_code) return user_;
  Client client = task.stays_on_gpu ? gpu_ : with_declared_memory(task.uses_gpu ? gpu_ : host_, task.result_bytes);
  // A checkpoint stores reductions and results, but not the intermediate chunks that lead to them.
  if (is_durable_ && !task.is_checkpointed && !is_result) return client.with({.durable = false});
  return client;
}

}  // namespace weft::detail::arrays
