#pragma once

#include <string>
#include <string_view>

/// Shorter forms of a demangled C++ function, such as `long math::twice<long>(long) const`.
namespace weft::detail {

/// Gives `math::twice<long>`, as source code would name the function.
[[nodiscard]] std::string name_with_template_arguments(std::string_view declaration);

/// Gives `math::twice`.
[[nodiscard]] std::string short_name(std::string_view declaration);

}  // namespace weft::detail
