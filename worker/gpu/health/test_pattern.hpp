#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define WEFT_HOST_DEVICE __host__ __device__
#else
#define WEFT_HOST_DEVICE
#endif

namespace weft::detail::gpu {

/// The checking kernel's reduction is compiled for blocks of this size.
inline constexpr unsigned check_block_threads = 256;

/// A sequence of test words, which the GPU and the host can each compute independently.
struct Pattern {
  std::uint64_t count = 0;
  std::uint32_t seed = 0;
  /// The rounds of arithmetic for each word. With zero, the test is limited by memory bandwidth.
  std::uint32_t rounds = 0;
};

/// Mixes the bits of a word. It is a bijection, so one wrong bit at any step still shows at the end.
WEFT_HOST_DEVICE inline std::uint32_t scramble(std::uint32_t word) {
  word = (word ^ (word >> 15)) * 0x9e3779b1U;
  word = (word ^ (word >> 13)) * 0x6c8e9cf5U;
  return word ^ (word >> 16);
}

/// Computes one word of the pattern, using the integer, single and double precision units. A fused multiply-add rounds
/// once, as IEEE 754 requires, and leaves a compiler nothing to contract. So a healthy GPU agrees with the host bit for
/// bit.
WEFT_HOST_DEVICE inline std::uint32_t pattern_word(const Pattern& pattern, std::uint64_t index) {
  std::uint32_t word = scramble(static_cast<std::uint32_t>(index) ^ scramble(pattern.seed));
  for (std::uint32_t round = 0; round < pattern.rounds; ++round) {
    const float single = fmaf(static_cast<float>(word >> 8), 1.618034F, static_cast<float>(word & 0xffU));
    const double wide = fma(static_cast<double>(word), 0.7071067811865476, static_cast<double>(single));
    word = scramble(word + static_cast<std::uint32_t>(wide));
  }
  return word;
}

/// Writes the words of the pattern that belong to thread number `thread` out of `threads`.
WEFT_HOST_DEVICE inline void fill_for_thread(std::uint32_t* words, const Pattern& pattern, std::uint64_t thread,
                                             std::uint64_t threads) {
  for (std::uint64_t i = thread; i < pattern.count; i += threads) words[i] = pattern_word(pattern, i);
}

/// Counts the wrong words among those that belong to one thread. It starts from the far end, so that a multiprocessor
/// seldom checks its own work.
WEFT_HOST_DEVICE inline std::uint64_t count_wrong_for_thread(const std::uint32_t* words, const Pattern& pattern,
                                                             std::uint64_t thread, std::uint64_t threads) {
  std::uint64_t wrong = 0;
  for (std::uint64_t i = thread; i < pattern.count; i += threads) {
    const std::uint64_t index = pattern.count - 1 - i;
    if (words[index] != pattern_word(pattern, index)) ++wrong;
  }
  return wrong;
}

}  // namespace weft::detail::gpu
