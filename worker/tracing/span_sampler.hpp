#pragma once

#include <cstddef>

#include "common/base/time.hpp"
#include "worker/tracing/leaky_bucket.hpp"

namespace weft::detail::worker {

/// Chooses the spans that a worker keeps within its share of the trace.
///
/// It keeps all of them until half of the burst is used. From there on a span must have a minimum length, which grows
/// as the rest is used, and so settles where the longer spans just take the allowed rate. Failed tasks have a part of
/// the share to themselves, and compete by length once that is used.
class SpanSampler {
 public:
  void set_share(double burst_bytes, double bytes_per_second);

  /// Whether a span of this length, which ends now or still lasts, is to be kept.
  [[nodiscard]] bool wants(Duration length, Time now) {
    if (now >= next_update_) update(now);
    return length >= min_length_;
  }
  [[nodiscard]] bool has_room_for_failure() const { return failures_.fullness() < 1; }
  /// Counts a span that has been kept.
  void charge(std::size_t bytes, bool is_failure);

 private:
  void update(Time now);
  void choose_min_length();

  LeakyBucket spans_;
  LeakyBucket failures_;
  Duration min_length_ = forever;
  Time next_update_{};
};

}  // namespace weft::detail::worker
