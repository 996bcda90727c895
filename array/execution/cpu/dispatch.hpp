#pragma once

#include <cstdint>

/// Chooses among the copies of a function that Highway has compiled for each instruction set. Highway's own dispatch is
/// not used: it needs libhwy, which spends milliseconds of every process's start on calibrating a timer.
namespace weft::detail::arrays {

/// A processor that has `avx512` also has `avx2`.
enum class InstructionSet : std::uint8_t { baseline, neon, avx2, avx512 };

/// The best instruction set that this processor has, unless a test has lowered it.
[[nodiscard]] InstructionSet& active_instruction_set();

/// Returns the copy for the active instruction set. Each argument but `baseline` is null if that copy was not compiled.
template <class Function>
[[nodiscard]] Function* best_of(Function* baseline, decltype(baseline) neon, decltype(baseline) avx2,
                                decltype(baseline) avx512) {
  const InstructionSet instruction_set = active_instruction_set();
  if (instruction_set == InstructionSet::avx512 && avx512 != nullptr) return avx512;
  if (instruction_set >= InstructionSet::avx2 && avx2 != nullptr) return avx2;
  return instruction_set == InstructionSet::neon && neon != nullptr ? neon : baseline;
}

#define WEFT_DISPATCH(name) \
  best_of(&HWY_STATIC_DISPATCH(name), HWY_CHOOSE_NEON(name), HWY_CHOOSE_AVX2(name), HWY_CHOOSE_AVX3(name))

}  // namespace weft::detail::arrays
