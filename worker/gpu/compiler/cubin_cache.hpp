#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail::gpu {

/// A cache of compiled kernels, in a folder that all of a user's workers on a node share.
///
/// The cache takes no lock, so no worker can block another. A file is written under a temporary name and then renamed,
/// and a file that fails its checksum counts as absent. Past the size limit, the least recently used files are removed.
///
/// A file holds `WEFTCUBN`, a u64 version (1), a u64 XXH3 hash of the cubin seeded with the hash of the key, and the
/// cubin.
class CubinCache {
 public:
  static constexpr std::uint64_t default_max_bytes = std::uint64_t{128} << 20;

  /// Creates the folder if needed. Throws Error if that fails, or if another user could put code into the folder.
  explicit CubinCache(std::filesystem::path folder, std::uint64_t max_bytes = default_max_bytes);

  /// Returns the cached cubin, if any. `key` must contain everything that the cubin depends on.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// Adds a cubin. A failure, such as a full disk, is ignored: the next process just compiles the kernel again.
  void store(std::string_view key, std::string_view cubin) const;

 private:
  [[nodiscard]] std::filesystem::path path_for(std::string_view key) const;
  void evict_past_limit() const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_;
};

}  // namespace weft::detail::gpu
