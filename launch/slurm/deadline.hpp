#pragma once

#include <optional>
#include <stop_token>

#include "common/base/time.hpp"
#include "common/os/process.hpp"

namespace weft::detail::slurm {

/// When Slurm will end the job that this process runs in. Returns nothing outside a job, without a time limit, or if
/// Slurm does not answer. Before Slurm 23.02 this runs squeue and blocks for up to `timeout`, so call it once for each
/// node and never on a hot path.
[[nodiscard]] std::optional<Time> job_deadline(const Environment& environment = current_environment(),
                                               Duration timeout = std::chrono::seconds{10},
                                               const std::stop_token& stop = {});

/// How long before the end of its lifetime a worker starts to drain: five minutes, or a fifth of a short lifetime.
[[nodiscard]] Duration default_drain_margin(Duration lifetime);

}  // namespace weft::detail::slurm
