#include "array/execution/cpu/dispatch.hpp"
#include "array/execution/cpu/kernels.hpp"
#include "array/math/philox.hpp"

#define HWY_TARGET_INCLUDE "array/execution/cpu/random.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::arrays::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::uint64_t> wide;
constexpr std::size_t lanes = hn::MaxLanes(wide);

/// Runs Philox on several vectors of counters. Each 32-bit word of the state is the low half of a lane, and the
/// multiplication ignores the high halves. A round has a latency of five cycles, so the vectors are interleaved.
template <std::size_t vectors>
HWY_INLINE void generate_vectors(const std::uint64_t* keys, std::uint64_t start, const std::int64_t* offsets,
                                 double* out) {
  constexpr hn::ScalableTag<std::uint32_t> narrow;
  constexpr hn::ScalableTag<double> real;
  hn::Vec<decltype(wide)> first[vectors], second[vectors];
  for (std::size_t v = 0; v < vectors; ++v) {
    first[v] =
        hn::Add(hn::Set(wide, start), hn::LoadU(wide, reinterpret_cast<const std::uint64_t*>(offsets) + v * lanes));
    second[v] = hn::ShiftRight<32>(first[v]);
  }
  for (int round = 0; round < philox::rounds; ++round) {
    for (std::size_t v = 0; v < vectors; ++v) {
      const auto product = hn::MulEven(hn::BitCast(narrow, first[v]), hn::Set(narrow, philox::multiplier));
      first[v] = hn::Xor(hn::ShiftRight<32>(product), hn::Xor(second[v], hn::Set(wide, keys[round])));
      second[v] = product;
    }
  }
  for (std::size_t v = 0; v < vectors; ++v) {
    const auto bits = hn::OddEven(hn::BitCast(narrow, hn::ShiftLeft<32>(first[v])), hn::BitCast(narrow, second[v]));
    const auto one = hn::Set(real, 1.0);
    const auto from_one_to_two = hn::Or(hn::BitCast(real, hn::ShiftRight<12>(hn::BitCast(wide, bits))), one);
    hn::StoreU(hn::Sub(from_one_to_two, one), real, out + v * lanes);
  }
}

#endif

void generate(std::uint32_t key, std::uint64_t first, const std::int64_t* offsets, double* out, std::size_t count) {
  std::size_t i = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  std::uint64_t keys[philox::rounds];
  for (std::uint32_t round = 0; round < philox::rounds; ++round) keys[round] = key + round * philox::key_increment;
  for (; i + 5 * lanes <= count; i += 5 * lanes) generate_vectors<5>(keys, first, offsets + i, out + i);
  for (; i + lanes <= count; i += lanes) generate_vectors<1>(keys, first, offsets + i, out + i);
#endif
  for (; i < count; ++i) out[i] = philox::uniform(first + offsets[i], key);
}

}  // namespace weft::detail::arrays::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::arrays {

void generate_uniform(std::uint32_t key, std::uint64_t first, const std::int64_t* offsets, double* out,
                      std::size_t count) {
  WEFT_DISPATCH(generate)(key, first, offsets, out, count);
}

}  // namespace weft::detail::arrays
#endif
