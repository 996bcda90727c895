#include "client/values/shared_blocks.hpp"

#include <algorithm>
#include <vector>

#include "common/base/hash.hpp"
#include "common/base/never_destroyed.hpp"

namespace weft::detail::client {

SharedBlocks& SharedBlocks::instance() { return never_destroyed<SharedBlocks>(); }

std::uint64_t SharedBlocks::fingerprint(std::string_view bytes) {
  constexpr std::size_t samples = 32;
  constexpr std::size_t sample_size = 64;
  std::uint64_t hash = bytes.size();
  const std::size_t last = bytes.size() - std::min(bytes.size(), sample_size);
  for (std::size_t i = 0; i <= samples; ++i) hash = hash_bytes(bytes.substr(last * i / samples, sample_size), hash);
  return hash;
}

void SharedBlocks::add(const Bytes& block) {
  const std::lock_guard lock{mutex_};
  by_fingerprint_.emplace(fingerprint(block.view()), block);
}

void SharedBlocks::remove(const Bytes& block) {
  const std::lock_guard lock{mutex_};
  const auto [first, last] = by_fingerprint_.equal_range(fingerprint(block.view()));
  by_fingerprint_.erase(
      std::find_if(first, last, [&](const auto& each) { return each.second.data() == block.data(); }));
}

std::optional<Bytes> SharedBlocks::find(std::string_view bytes) {
  std::vector<Bytes> candidates;
  {
    const std::lock_guard lock{mutex_};
    if (by_fingerprint_.empty()) return std::nullopt;
    for (auto [each, last] = by_fingerprint_.equal_range(fingerprint(bytes)); each != last; ++each)
      candidates.push_back(each->second);
  }
  for (const Bytes& block : candidates) {
    if (block.data() == bytes.data() && block.size() == bytes.size()) return block;
  }
  const auto equal = std::ranges::find(candidates, bytes, &Bytes::view);
  return equal != candidates.end() ? std::optional{*equal} : std::nullopt;
}

}  // namespace weft::detail::client
