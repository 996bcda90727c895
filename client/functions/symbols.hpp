#pragma once

#include <cstdint>
#include <string>

namespace weft::detail {

/// The name of the function that starts at this address, as source code would write it, such as `math::twice<long>`.
/// It reads the symbol tables of the module's file, and is empty if those do not have the function.
[[nodiscard]] std::string function_name_at(std::uintptr_t address);

}  // namespace weft::detail
