#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "common/base/time.hpp"
#include "common/net/address.hpp"

namespace weft::detail::scheduler {

/// What users can set about a scheduler.
struct ServerSettings {
  std::string host{};  ///< Empty means every interface.
  PortRange ports{};
  bool tls = false;
  std::string dashboard_address{};  ///< "host:port", ":port" or "off". Empty means the scheduler's host, port 8787.
  std::string login_host{};         ///< The host in the ssh command for the dashboard. If empty, it is guessed.
  std::string report_file{};        ///< Empty means no report.
  std::string trace_file{};         ///< Empty means no trace.
  std::string scheduler_file{};     ///< Empty means no scheduler file.
  std::string checkpoint_file{};    ///< Empty means no checkpoint.
  std::string local_directory{};    ///< Where large arguments are spilled. Empty means the node's scratch disk.
  std::string run{};                ///< Identifies a launch of several ranks. See ConnectionInfo::run.
  std::string job{};                ///< The Slurm job that the scheduler runs in.
  Duration worker_ttl = std::chrono::seconds{30};  ///< A worker or supervisor that is silent this long is dropped.
  Duration idle_timeout{};                         ///< Shuts down after this long without tasks. Zero means never.
  Duration no_workers_timeout = std::chrono::minutes{10};  ///< A task that no worker can take fails after this long.
  /// If not zero, the cluster has a fixed size: this many supervisors, and no other will come.
  std::size_t supervisors = 0;
  /// Whether the client writes to this process's log, so that a warning which it is sent need not be logged too.
  bool shares_log_with_client = false;
};

}  // namespace weft::detail::scheduler
