#pragma once

#include <string>
#include <string_view>

/// An error gains a line for each task that it passes through.
namespace weft::detail {

/// What each of those lines starts with.
inline constexpr std::string_view passed_on_mark = "\nin task ";

/// Whether the text takes no further lines. A recursion may be very deep.
[[nodiscard]] bool is_chain_full(std::string_view text);

/// The text with a line for `task`, such as "task walk(3) on worker w", or with a note that it leaves tasks out.
[[nodiscard]] std::string passed_through(const std::string& text, const std::string& task);

}  // namespace weft::detail
