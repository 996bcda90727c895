#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>

#include <weft/detail/bytes.hpp>

namespace weft::detail::client {

/// The blocks that this process is sharing among tasks, by their contents. An argument that equals one of them is
/// compared with it instead of being copied. Thread-safe.
class SharedBlocks {
 public:
  [[nodiscard]] static SharedBlocks& instance();
  /// A hash of the size and of a few samples, which takes the same time for any size.
  [[nodiscard]] static std::uint64_t fingerprint(std::string_view bytes);

  void add(const Bytes& block);
  /// Undoes one `add` of this very block.
  void remove(const Bytes& block);
  [[nodiscard]] std::optional<Bytes> find(std::string_view bytes);

 private:
  std::mutex mutex_;
  std::multimap<std::uint64_t, Bytes> by_fingerprint_;
};

}  // namespace weft::detail::client
