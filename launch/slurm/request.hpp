#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.hpp"

namespace weft::detail::slurm {

/// One worker job, as the user asks for it. Its cores, processes, memory and GRES are for each node.
struct JobRequest {
  int cores = 1;
  int processes = 0;               ///< Zero means one for each GPU, or else one.
  std::uint64_t memory_bytes = 0;  ///< Zero: the partition's default.
  Duration walltime = std::chrono::minutes{30};
  std::string queue{};  ///< One partition, or several with commas. Empty: the default one.
  std::string account{};
  std::string gres{};
  /// Options of sbatch, such as "--qos=long". Each replaces any generated directive that it would contradict.
  std::vector<std::string> extra_directives{};
  /// Names of generated directives to leave out, such as "--mem".
  std::vector<std::string> skipped_directives{};
  /// Lines of bash that run before the workers start. Unlike the other fields, they are not quoted.
  std::vector<std::string> prologue{};
  std::string log_directory = "weft-logs";
  std::optional<Duration> drain_margin{};  ///< If unset, `default_drain_margin`.
  /// The argv that starts all the workers of one node. Take its numbers from `job_shape`.
  std::vector<std::string> worker_command{};
  int nodes = 1;
  std::string shebang = "#!/usr/bin/env bash";
  bool skip_check = false;  ///< Whether the request goes to Slurm without being checked against its partition.
};

}  // namespace weft::detail::slurm
