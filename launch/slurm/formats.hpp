#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.hpp"

/// Slurm's text formats for times, memory sizes and generic resources (GRES).
namespace weft::detail::slurm {

/// Returns "08:00:00", "2-00:00:00" or "UNLIMITED".
[[nodiscard]] std::string format_time(Duration span);
/// Returns nothing for a word such as "NONE".
[[nodiscard]] std::optional<Duration> parse_time(std::string_view text);

/// Slurm puts the end of a job without a limit one year ahead.
[[nodiscard]] inline bool means_no_limit(Duration time_left) { return time_left > std::chrono::days{300}; }

/// The time from `now` to a job's end, which is in seconds since the epoch. Returns nothing if the job has no end.
[[nodiscard]] std::optional<Duration> time_until(std::string_view end, std::chrono::system_clock::time_point now);

/// Returns "240G", or "1500M" if the size is not a whole number of GiB.
[[nodiscard]] std::string format_memory(std::uint64_t mib);
/// Returns MiB, which is also the unit of a bare number.
[[nodiscard]] std::optional<std::uint64_t> parse_memory(std::string_view text);

/// A number of GPUs of one type.
struct GpuGres {
  std::string type;  ///< Empty for any type in a request, and for untyped GPUs on a node.
  int count = 0;

  /// Returns "gpu:a100:4", for example.
  [[nodiscard]] std::string text() const;
};

/// The GPUs in a list of generic resources, as a request or sinfo writes it. Other resources are left out.
/// With the `name` "shard" or "mps", it finds those parts of a GPU instead.
[[nodiscard]] std::vector<GpuGres> parse_gpu_gres(std::string_view gres, std::string_view name = "gpu");

/// Counts the GPUs of this type, or all the GPUs if `type` is empty.
[[nodiscard]] int count_gpus(const std::vector<GpuGres>& gpus, std::string_view type = {});

/// Splits a line into at most `count` fields, and keeps empty ones. The last field takes the rest of the line.
[[nodiscard]] std::vector<std::string> split_fields(std::string_view line, std::size_t count, char separator = '|');

}  // namespace weft::detail::slurm
