#include "scheduler/checkpoint/record.hpp"

#include <array>

#include "common/base/hash.hpp"

namespace weft::detail::checkpoint {
namespace {

// The checksum is seeded with the key, so that an intact value under the wrong key is detected too.
std::uint64_t checksum_of(const Key& key, const Value& value) {
  std::uint64_t sum = hash_pair(key.high, key.low);
  for_each_part(value, [&](const Bytes& part) { sum = hash_bytes(part.view(), sum); });
  return sum;
}

}  // namespace

void Record::compute_checksum() {
  checksum = checksum_of(key, value);
  blocks.clear();
  for (const Bytes& block : value.blocks) blocks.push_back(block.size());
}

Value Record::allocate_value() const {
  std::uint64_t head = size;
  for (const std::uint64_t block : blocks) {
    if (block > head) return {};
    head -= block;
  }
  static constexpr std::array<char, Bytes::inline_capacity> zeros{};
  Value result{head <= zeros.size() ? Bytes{zeros.data(), head} : Bytes::uninitialized(head)};
  for (const std::uint64_t block : blocks) result.blocks.push_back(Bytes::uninitialized(block));
  return result;
}

bool Record::matches(const Value& candidate) const {
  return candidate.size() == size && checksum_of(key, candidate) == checksum;
}

}  // namespace weft::detail::checkpoint
