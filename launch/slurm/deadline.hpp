#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "common/base/time.hpp"
#include "common/os/process.hpp"

namespace weft::detail::slurm {

/// When Slurm will end `job`, which this process runs in. Returns nothing if it has no time limit, or if Slurm does not
/// answer. Before Slurm 23.02 this runs squeue and blocks for up to `timeout`, so never call it on a hot path.
[[nodiscard]] std::optional<Time> job_deadline(const std::string& job, const Environment& environment,
                                               Duration timeout = std::chrono::seconds{10},
                                               const std::stop_token& stop = {});

/// The same, but always from squeue, since a variable stays as it was at the job's start. Throws Error.
[[nodiscard]] std::optional<Time> query_job_deadline(const std::string& job, const Environment& environment,
                                                     Duration timeout, const std::stop_token& stop);

/// Whether the SIGTERM that this process has just got is Slurm's, at the time limit of `job`. False if that cannot be
/// learnt within `timeout`.
[[nodiscard]] bool is_at_time_limit(const std::string& job, const Environment& environment, Duration timeout);

/// When a process that `started` at some time, as one of `ranks`, should next ask for its job's deadline. All users
/// share Slurm's controller, so it asks seldom, but once more just before it would drain.
[[nodiscard]] Time next_deadline_query(Time started, Time now, Time drain_at, int ranks);

/// How long before the end of its lifetime a worker starts to drain: five minutes, or a fifth of a short lifetime.
[[nodiscard]] Duration default_drain_margin(Duration lifetime);

}  // namespace weft::detail::slurm
