#pragma once

#include <optional>
#include <vector>

#include "client/session/session.hpp"
#include "transfer/data_server.hpp"
#include "worker/core/worker_core.hpp"
#include "worker/gpu_tasks/worker_gpu.hpp"
#include "worker/runtime/push_channel.hpp"
#include "worker/runtime/spill_io.hpp"

namespace weft::detail::worker {

/// Serves a worker's values to other processes, from memory, disk or the GPU: through the data port, or by way of the
/// scheduler for a process that cannot reach that port. It runs on the network thread.
class ValueServer {
 public:
  /// `worker_gpu` is null in a CPU worker.
  ValueServer(Session& session, WorkerCore& core, SpillIo& spill_io, PushChannel& pushes,
              gpu_tasks::WorkerGpu* worker_gpu)
      : session_{session}, core_{core}, spill_io_{spill_io}, pushes_{pushes}, gpu_{worker_gpu} {}

  /// Opens the data port, and returns its address. Throws Error.
  [[nodiscard]] Address listen(const wire::WorkerLaunch& launch);
  /// Closes the data port, once the network thread has ended.
  void close() { data_server_.reset(); }
  /// Brings the value into host memory, and then has the core upload it. Any thread may call it.
  void prepare_upload(Upload order);

 private:
  using Route = WorkerCore::Route;

  [[nodiscard]] std::vector<std::uint64_t> sizes_of(const TaskIds& ids);
  void supply(const TaskIds& ids, Route route, const transfer::DataServer::Deliver& deliver);
  void deliver_read_back(std::vector<Result>& results, Route route, const transfer::DataServer::Deliver& deliver);
  void deliver_in_host_memory(Result result, const transfer::DataServer::Deliver& deliver);

  Session& session_;
  WorkerCore& core_;
  SpillIo& spill_io_;
  PushChannel& pushes_;
  gpu_tasks::WorkerGpu* gpu_;
  std::optional<transfer::DataServer> data_server_;
};

}  // namespace weft::detail::worker
