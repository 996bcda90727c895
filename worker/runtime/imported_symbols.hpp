#pragma once

#include <string_view>

namespace weft::detail::worker {

/// Whether the program, or a library that is loaded now, refers to another library's symbol that starts with `prefix`.
[[nodiscard]] bool imports_symbol(std::string_view prefix);

}  // namespace weft::detail::worker
