#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.hpp"

/// How Slurm writes things.
namespace weft::detail::slurm {

/// "08:00:00", "2-00:00:00" or "UNLIMITED".
[[nodiscard]] std::string time_text(Duration span);
/// Nothing for words such as "NONE".
[[nodiscard]] std::optional<Duration> read_time(std::string_view text);

/// "240G", or "1500M" if that is no whole number of GiB.
[[nodiscard]] std::string memory_text(std::uint64_t mib);
/// In MiB, which is also what a bare number means.
[[nodiscard]] std::optional<std::uint64_t> read_memory(std::string_view text);

struct Gpus {
  std::string type;  ///< Empty: any, or untyped.
  int count = 0;

  /// "gpu:a100:4".
  [[nodiscard]] std::string text() const;
};

/// The GPUs in a list of generic resources, as a request or sinfo writes it. Other resources are left out.
[[nodiscard]] std::vector<Gpus> read_gpus(std::string_view gres);

/// How many of them are of this type, or of any if it is empty.
[[nodiscard]] int count_gpus(const std::vector<Gpus>& gpus, std::string_view type = {});

/// The parts between separators, empty ones too. The last of `count` parts takes the rest of the line.
[[nodiscard]] std::vector<std::string> columns(std::string_view line, std::size_t count, char separator = '|');

}  // namespace weft::detail::slurm
