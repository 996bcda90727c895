#pragma once

#include <wire.pb.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/base/ids.hpp"
#include "common/base/time.hpp"
#include "common/containers/list.hpp"

namespace weft::detail::scheduler {

/// The number of a member's connection. Numbers are never reused.
using MemberId = std::uint64_t;

/// A process that has an authenticated connection to the scheduler. Membership owns these records. The link is for the
/// list of HeartbeatMonitor.
struct Member : Link<> {
  enum class Role : std::uint8_t {
    unidentified,   ///< Has not sent its hello yet.
    observer,       ///< Only makes requests, as `weft status` does.
    queued_client,  ///< Waits for ProgramRegistry to admit it.
    client,
    worker,
    supervisor,
  };

  /// The process's CPU time at its last sample, and its load since the sample before.
  struct CpuUsage {
    std::optional<Time> sampled_at;
    Duration total{};
    double cores = 0;
  };

  [[nodiscard]] bool is_client() const { return role == Role::client || role == Role::queued_client; }
  /// The Slurm job of a worker or a supervisor. Empty for other members, and outside a job.
  [[nodiscard]] const std::string& job() const {
    return hello->has_worker() ? hello->worker().job() : hello->supervisor().job();
  }
  /// For a worker.
  [[nodiscard]] const wire::WorkerSpec& spec() const { return hello->worker().spec(); }
  /// For a supervisor: the specs of the workers that it manages.
  [[nodiscard]] const auto& specs() const { return hello->supervisor().specs(); }
  /// For a supervisor: whether it runs whichever program the clients have, and not one given with --program.
  [[nodiscard]] bool follows_client() const { return hello->supervisor().follows_client(); }

  MemberId id = 0;
  Role role = Role::unidentified;
  PeerId peer{};          ///< The id in SchedulerCore. Only admitted clients and workers have one.
  bool connected = true;  ///< False for a worker whose connection has closed and whose exit report is awaited.
  bool retiring = false;  ///< The worker, or each worker of the supervisor, is leaving on purpose.
  Duration last_heard{};  ///< By the clock of HeartbeatMonitor.
  Time deadline = never;  ///< For a supervisor: when its workers will be ended.
  /// For a worker: the id of the first run that it served, or zero. ProgramRegistry sets it.
  std::uint64_t first_run = 0;

  // The hello and the latest heartbeat are immutable and shared, because status snapshots take them to other threads.
  std::shared_ptr<const wire::Hello> hello = std::make_shared<wire::Hello>();
  std::shared_ptr<const wire::Heartbeat> heartbeat = std::make_shared<wire::Heartbeat>();
  CpuUsage cpu_usage;
};

}  // namespace weft::detail::scheduler
