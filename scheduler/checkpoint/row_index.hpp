#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "scheduler/checkpoint/record.hpp"

namespace weft::detail::checkpoint {

/// An in-memory hash index from keys to the rows that may have them. An index in the database would cost a random
/// write for each result, and a shared file system does only about a thousand of those a second. This index keeps 40
/// bits of each key, and takes 11 to 22 bytes per result.
class RowIndex {
 public:
  void add(const Key& key, Row row) {
    Shard& shard = shards_[key.high % shard_count];
    if (4 * ++shard.count > 3 * shard.buckets.size()) {
      std::vector<Bucket> larger(std::max<std::size_t>(16, 2 * shard.buckets.size()));
      for (const Bucket& bucket : shard.buckets) {
        if (bucket.row != 0) place(larger, bucket);
      }
      shard.buckets = std::move(larger);
    }
    place(shard.buckets, {static_cast<std::uint32_t>(key.low), row});
  }

  /// Returns every row that was added with this key, and very rarely a row of another key.
  [[nodiscard]] std::vector<Row> find(const Key& key) const {
    const std::vector<Bucket>& buckets = shards_[key.high % shard_count].buckets;
    std::vector<Row> rows;
    if (buckets.empty()) return rows;
    const auto tag = static_cast<std::uint32_t>(key.low);
    const std::size_t mask = buckets.size() - 1;
    for (std::size_t at = tag & mask; buckets[at].row != 0; at = (at + 1) & mask) {
      if (buckets[at].tag == tag) rows.push_back(buckets[at].row);
    }
    return rows;
  }

  /// Call it a few keys ahead of `add` or `find`, because a key's bucket is seldom in the CPU cache.
  void prefetch(const Key& key) const {
    const std::vector<Bucket>& buckets = shards_[key.high % shard_count].buckets;
    if (!buckets.empty()) __builtin_prefetch(&buckets[key.low & (buckets.size() - 1)]);
  }

 private:
  struct Bucket {
    std::uint32_t tag = 0;
    Row row = 0;  // Zero marks an empty bucket.
  };
  // Each shard grows separately, so that growing neither stalls the scheduler nor doubles the index's memory.
  struct Shard {
    std::vector<Bucket> buckets;
    std::size_t count = 0;
  };
  static constexpr std::size_t shard_count = 256;

  static void place(std::vector<Bucket>& buckets, Bucket bucket) {
    const std::size_t mask = buckets.size() - 1;
    std::size_t at = bucket.tag & mask;
    while (buckets[at].row != 0) at = (at + 1) & mask;
    buckets[at] = bucket;
  }

  std::array<Shard, shard_count> shards_;
};

}  // namespace weft::detail::checkpoint
