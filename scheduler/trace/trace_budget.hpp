#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace weft::detail::scheduler {

/// The most that a trace's events take, apart from the blanks between pages and the counts of what was left out.
inline constexpr std::uint64_t max_trace_bytes = std::uint64_t{256} << 20;

/// What one worker may add to the trace. See TraceOrder in proto/trace.proto.
struct TraceShare {
  std::uint64_t burst_bytes = 0;
  double bytes_per_second = 0;
  std::uint32_t messages_per_second = 0;
};

/// The length of a run is not known, so the rate falls steeply as the file fills. A flood of spans then takes about
/// a third of the file in its first minute and three quarters in an hour, and never all of it.
[[nodiscard]] inline TraceShare trace_share(std::uint64_t used_bytes, std::size_t worker_count) {
  constexpr double first_bytes_per_second = 2 << 20;
  constexpr std::size_t cluster_messages_per_second = 4000;
  const std::size_t workers = std::max<std::size_t>(worker_count, 1);
  const std::uint64_t left = max_trace_bytes - std::min(used_bytes, max_trace_bytes);
  const double rate = first_bytes_per_second * std::pow(static_cast<double>(left) / max_trace_bytes, 5);
  return {left / 4 / workers, rate / static_cast<double>(workers),
          static_cast<std::uint32_t>(std::clamp<std::size_t>(cluster_messages_per_second / workers, 2, 1000))};
}

}  // namespace weft::detail::scheduler
