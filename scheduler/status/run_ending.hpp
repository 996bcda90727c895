#pragma once

#include <cstdint>
#include <string>

#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::scheduler {

/// Why a scheduler ends.
struct RunEnding {
  enum class Cause : std::uint8_t {
    finished,    ///< Its program has ended, and nothing says that it failed.
    failed,      ///< Its program has failed or crashed, or the cluster could not start.
    terminated,  ///< By a signal from outside.
    time_limit,  ///< Slurm has ended its job.
    shutdown,    ///< By `weft shutdown`.
    idle,        ///< By --idle-timeout.
  };

  Cause cause = Cause::finished;
  std::string reason;  ///< Completes the sentence "the cluster was shut down: ...".
  /// The program goes on without its cluster, and may yet fail.
  bool exit_status_is_unknown = false;
};

/// Returns the `ending` field for the last status, which docs/settings.md describes.
[[nodiscard]] dashboard::Json describe_ending(const RunEnding& ending, const dashboard::Json& status);

}  // namespace weft::detail::scheduler
