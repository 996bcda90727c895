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
    std::string file;  ///< Where it was read.
  };

  /// `root` is where /proc and /sys are found.
  explicit Cgroups(const std::filesystem::path& root);

  /// The tightest in bytes, among our group and its parents. Without one, v1 gives a huge amount and v2 nothing.
  [[nodiscard]] std::optional<Limit> memory_limit() const;
  /// The tightest, in CPUs rounded up.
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
