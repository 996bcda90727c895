#pragma once

#include "array/math/word.hpp"

/// The random number generator Philox2x32-10, of Salmon, Moraes, Dror and Shaw. One counter gives one double, so no
/// work is wasted on short rows or on slices with steps.
namespace weft::detail::arrays::philox {

inline constexpr std::uint32_t multiplier = 0xd256d193;
inline constexpr std::uint32_t key_increment = 0x9e3779b9;
inline constexpr int rounds = 10;

/// Returns 64 random bits. Philox's first input word is the counter's low half, and its first output word is the
/// result's high half.
WEFT_HOST_DEVICE_INLINE std::uint64_t bits(std::uint64_t counter, std::uint32_t key) {
  auto first = static_cast<std::uint32_t>(counter);
  auto second = static_cast<std::uint32_t>(counter >> 32);
  for (int round = 0; round < rounds; ++round, key += key_increment) {
    const std::uint64_t product = std::uint64_t{first} * multiplier;
    first = static_cast<std::uint32_t>(product >> 32) ^ key ^ second;
    second = static_cast<std::uint32_t>(product);
  }
  return std::uint64_t{first} << 32 | second;
}

/// Returns a multiple of 2^-52 in [0, 1). The bits become the fraction of a number in [1, 2), since GPUs convert
/// integers slowly.
WEFT_HOST_DEVICE_INLINE double uniform(std::uint64_t counter, std::uint32_t key) {
  return value_of<double>(word_of(1.0) | bits(counter, key) >> 12) - 1.0;
}

/// The key and first counter for a seed. A key has only 32 bits, so the seed also chooses where the counters start. No
/// two seeds have the same start.
struct Stream {
  std::uint32_t key;
  std::uint64_t first_counter;
};
WEFT_HOST_DEVICE_INLINE Stream stream_of(std::uint64_t seed) {
  return {static_cast<std::uint32_t>(bits(seed, 1)), bits(seed, 2)};
}

}  // namespace weft::detail::arrays::philox
