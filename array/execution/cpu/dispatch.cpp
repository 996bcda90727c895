#include "array/execution/cpu/dispatch.hpp"

#include <sys/auxv.h>

namespace weft::detail::arrays {
namespace {

InstructionSet detect_instruction_set() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return InstructionSet::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
#elif defined(__aarch64__)
  // Highway compiles its NEON target with the AES instructions.
  return (::getauxval(AT_HWCAP) & HWCAP_AES) != 0 ? InstructionSet::neon : InstructionSet::baseline;
#else
  return InstructionSet::baseline;
#endif
}

}  // namespace

InstructionSet& active_instruction_set() {
  static InstructionSet instruction_set = detect_instruction_set();
  return instruction_set;
}

}  // namespace weft::detail::arrays
