#pragma once

#include "array/math/word.hpp"

/// Philox2x32-10, of Salmon, Moraes, Dror and Shaw. One counter gives one double, so no work is wasted on short rows
/// or on slices with steps.
namespace weft::detail::arrays::philox {

inline constexpr std::uint32_t multiplier = 0xd256d193;
inline constexpr std::uint32_t key_increment = 0x9e3779b9;
inline constexpr int rounds = 10;

/// The first word of the counter is its low half, and the first word of the result its high half.
WEFT_ANYWHERE std::uint64_t bits(std::uint64_t counter, std::uint32_t key) {
  auto first = static_cast<std::uint32_t>(counter);
  auto second = static_cast<std::uint32_t>(counter >> 32);
  for (int round = 0; round < rounds; ++round, key += key_increment) {
    const std::uint64_t product = std::uint64_t{first} * multiplier;
    first = static_cast<std::uint32_t>(product >> 32) ^ key ^ second;
    second = static_cast<std::uint32_t>(product);
  }
  return std::uint64_t{first} << 32 | second;
}

/// A multiple of 2^-52 in [0, 1). The bits become the fraction of a number in [1, 2), since GPUs convert integers
/// slowly.
WEFT_ANYWHERE double uniform(std::uint64_t counter, std::uint32_t key) {
  return value_of<double>(word_of(1.0) | bits(counter, key) >> 12) - 1.0;
}

/// A key has only 32 bits, so a seed also chooses where the counters start. No two seeds have the same start.
struct Stream {
  std::uint32_t key;
  std::uint64_t first_counter;
};
WEFT_ANYWHERE Stream stream_of(std::uint64_t seed) {
  return {static_cast<std::uint32_t>(bits(seed, 1)), bits(seed, 2)};
}

}  // namespace weft::detail::arrays::philox
