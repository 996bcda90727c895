#include "common/base/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace weft::detail {

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t hash_pair(std::uint64_t first, std::uint64_t second) {
  const std::array pair{first, second};
  return XXH3_64bits(pair.data(), sizeof pair);
}

}  // namespace weft::detail
