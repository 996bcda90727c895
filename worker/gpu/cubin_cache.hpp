#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail::gpu {

/// Compiled kernels in a folder that all of a user's workers on a node share.
///
/// It takes no lock, so no worker can hold another up: a file is written under a temporary name and then renamed, and
/// one that fails its checksum counts as absent. Past the size limit, the least recently used files are removed.
///
/// A file is `WEFTCUBN`, a u64 version (1), a u64 XXH3 of the cubin seeded with the key's, and the cubin.
class CubinCache {
 public:
  static constexpr std::uint64_t default_max_bytes = std::uint64_t{128} << 20;

  /// Makes the folder if need be. Throws Error if it cannot, or if another user could put code into it.
  explicit CubinCache(std::filesystem::path folder, std::uint64_t max_bytes = default_max_bytes);

  /// `key` is everything that the cubin depends on.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// A failure, as on a full disk, only means that the next process compiles the kernel again.
  void store(std::string_view key, std::string_view cubin) const;

 private:
  [[nodiscard]] std::filesystem::path path_for(std::string_view key) const;
  void evict_past_limit() const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_;
};

}  // namespace weft::detail::gpu
