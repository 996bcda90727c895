#pragma once

#include "common/base/time.hpp"

namespace weft::detail::launch {

/// The autoscaler's time constants.
struct ScalingPolicy {
  /// How long a running job may be idle, or a queued job unneeded, before it is released.
  Duration idle_timeout = std::chrono::seconds{30};
  /// How long a new job gets to relieve memory pressure or a lack of resources before more jobs are requested.
  Duration scale_up_cooldown = std::chrono::seconds{10};
  /// The queue is listed at the shortest interval just after an event, and less and less often while nothing happens.
  Duration min_listing_interval = std::chrono::seconds{1};
  Duration max_listing_interval = std::chrono::seconds{30};
  /// The first wait after a submission is declined. Later waits double, up to 32 times this.
  Duration backoff = std::chrono::seconds{2};
  /// The first wait after jobs turn out not to work. Later waits double, up to 32 times this.
  Duration pause = std::chrono::minutes{1};
  int early_exits_before_pause = 3;
  /// A job that keeps a worker connected for this long is known to be healthy.
  Duration min_healthy_uptime = std::chrono::seconds{10};
  /// A job that runs without a worker for this long is cancelled.
  Duration join_timeout = std::chrono::minutes{10};
  /// A job that is still there this long after its workers have drained is cancelled.
  Duration exit_timeout = std::chrono::seconds{15};
  /// A job whose workers are still there this long after they were told to drain is cancelled.
  Duration retire_timeout = std::chrono::minutes{10};
  /// A job that has been suspended for this long is replaced, and kept in case it resumes.
  Duration suspension_timeout = std::chrono::minutes{2};
};

/// How many jobs there may be. Jobs that drain or have long been suspended do not count, so that their replacements
/// can queue in time.
struct JobRange {
  int min = 0;
  int max = 0;

  bool operator==(const JobRange&) const = default;
};

}  // namespace weft::detail::launch
