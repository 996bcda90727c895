#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// The control groups of this process, v1, v2 or a mix.
class Cgroups {
 public:
  struct Limit {
    std::uint64_t amount;
    std::string file;  ///< The file from which the limit was read.
  };

  /// `root` is where /proc and /sys are found.
  explicit Cgroups(const std::filesystem::path& root);

  /// The lowest memory limit, in bytes, among this process's group and its parents. If none is set, v1 gives a huge
  /// amount and v2 nothing.
  [[nodiscard]] std::optional<Limit> memory_limit() const;
  /// The lowest CPU quota among the same groups, rounded up to whole CPUs.
  [[nodiscard]] std::optional<Limit> cpu_quota() const;
  [[nodiscard]] std::optional<std::uint64_t> oom_kills() const;

 private:
  /// The folder of our group in a v1 controller's tree, or in v2's if that is empty, then its visible parents'.
  [[nodiscard]] std::vector<std::string> folders(std::string_view controller) const;

  std::string root_;
  std::vector<std::string> memberships_;
  std::vector<std::vector<std::string>> mounts_;
};

}  // namespace weft::detail
