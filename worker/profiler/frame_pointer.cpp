#include "worker/profiler/frame_pointer.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace weft::detail::profiler {
namespace {

#if defined(__x86_64__)
constexpr bool is_supported = true;
#else
constexpr bool is_supported = false;
#endif
constexpr std::uintptr_t max_search_bytes = std::uintptr_t{64} << 10;
constexpr std::uintptr_t max_prologue_bytes = 48;
constexpr std::uintptr_t word = 8;

using FrameRules = std::unique_ptr<Dwarf_Frame, decltype(&std::free)>;

// Null unless the address is in code that can be unwound.
FrameRules rules_at(std::uintptr_t address, Symbolizer& symbolizer) {
  Dwarf_Frame* rules = nullptr;
  Dwarf_Addr bias = 0;
  if (symbolizer.module_at(address) != nullptr) {
    if (Dwarf_CFI* table = dwfl_module_eh_cfi(dwfl_addrmodule(symbolizer.session(), address), &bias))
      dwarf_cfi_addrframe(table, address - bias, &rules);
  }
  return {rules, &std::free};
}

bool uses_frame_pointer(std::uintptr_t address, Symbolizer& symbolizer) {
  const FrameRules rules = rules_at(address, symbolizer);
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (!rules || dwarf_frame_cfa(rules.get(), &steps, &count) != 0 || count == 0) return false;
  return steps->atom == DW_OP_breg0 + frame_pointer_register ||
         (steps->atom == DW_OP_bregx && steps->number == frame_pointer_register);
}

// The N of the prologue's `sub $N, %rsp`. Local variables may hold stale return addresses, so the search skips them.
std::uintptr_t size_of_locals(std::uintptr_t function, std::uintptr_t address, StackReader& reader) {
  for (std::uintptr_t at = function; at < std::min(address, function + max_prologue_bytes); ++at) {
    const std::uint32_t instruction = reader.read<std::uint32_t>(at).value_or(0) & 0xffffff;
    if (instruction == 0xec8348) return std::max<std::int8_t>(0, reader.read<std::int8_t>(at + 3).value_or(0));
    if (instruction == 0xec8148) return std::max(0, reader.read<std::int32_t>(at + 3).value_or(0));
  }
  return 0;
}

// If the instruction before `address` is a call: its target, or zero if it calls through a pointer.
std::optional<std::uintptr_t> call_before(std::uintptr_t address, StackReader& reader) {
  const auto bytes = reader.read<std::array<unsigned char, 7>>(address - 7);
  if (!bytes) return std::nullopt;
  if ((*bytes)[2] == 0xe8) return address + reader.read<std::int32_t>(address - 4).value_or(0);
  for (const std::size_t length : {2, 3, 4, 6, 7}) {
    if ((*bytes)[7 - length] == 0xff && ((*bytes)[8 - length] & 0x38) == 0x10) return 0;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::uintptr_t> find_frame_pointer(std::uintptr_t address, std::uintptr_t stack_pointer,
                                                 std::uintptr_t stack_end, Symbolizer& symbolizer,
                                                 StackReader& reader) {
  if (!is_supported || !uses_frame_pointer(address, symbolizer)) return std::nullopt;
  const std::optional<Symbolizer::Symbol> function = symbolizer.symbol_at(address);
  const std::uintptr_t first = stack_pointer + (function ? size_of_locals(function->start, address, reader) : 0);

  // The frame pointer points just below the return address. One that follows a call of this very function is the best
  // evidence, but the function may have been reached through a pointer or a jump.
  std::optional<std::uintptr_t> nearest;
  for (std::uintptr_t at = first; at < std::min(stack_end, first + max_search_bytes); at += word) {
    const std::optional<std::uintptr_t> value = reader.read<std::uintptr_t>(at + word);
    if (!value) break;
    if (symbolizer.module_at(*value) == nullptr) continue;
    const std::optional<std::uintptr_t> target = call_before(*value, reader);
    if (target && function && *target == function->start) return at;
    if (target && !nearest && rules_at(*value - 1, symbolizer)) nearest = at;
  }
  return nearest;
}

}  // namespace weft::detail::profiler
