#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include <weft/array/block.hpp>
#include <weft/future.hpp>

namespace weft::detail::arrays {

/// The futures of one node's chunks, each held until the last task that reads the chunk has been submitted. Dropping
/// the future then lets the workers free the chunk while later chunks are still being submitted.
class ChunkCache {
 public:
  /// Holds the future of a chunk that will be read `reads` more times.
  void add(std::int64_t number, const Future<array::Block>& future, std::int64_t reads) {
    if (reads > 0) entries_.emplace(number, Entry{future, reads});
  }

  /// Counts one read of a chunk and returns its future, or nothing if the cache does not hold the chunk.
  [[nodiscard]] std::optional<Future<array::Block>> read(std::int64_t number) {
    const auto entry = entries_.find(number);
    if (entry == entries_.end()) return std::nullopt;
    Future<array::Block> future = entry->second.future;
    if (--entry->second.reads_left == 0) entries_.erase(entry);
    return future;
  }

 private:
  struct Entry {
    Future<array::Block> future;
    std::int64_t reads_left;
  };

  std::unordered_map<std::int64_t, Entry> entries_;  ///< By the chunk's number in C order.
};

}  // namespace weft::detail::arrays
