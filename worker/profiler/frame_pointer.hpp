#pragma once

#include <cstdint>
#include <optional>

#include "client/symbols/symbolizer.hpp"
#include "worker/profiler/stack_reader.hpp"

namespace weft::detail::profiler {

/// The number of x86-64's frame pointer in DWARF.
inline constexpr int frame_pointer_register = 6;

/// Of a blocked thread the kernel tells only the program counter and the stack pointer, but a function that is not
/// optimised, or whose frame varies in size, is unwound by its frame pointer. This finds that by searching the frame
/// for its return address, up to `stack_end`. It is empty if the function at `address` has none, and except on x86-64.
[[nodiscard]] std::optional<std::uintptr_t> find_frame_pointer(std::uintptr_t address, std::uintptr_t stack_pointer,
                                                               std::uintptr_t stack_end, Symbolizer& symbolizer,
                                                               StackReader& reader);

}  // namespace weft::detail::profiler
