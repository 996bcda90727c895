#pragma once

#include <string>
#include <string_view>

/// Programs print for a terminal. These functions keep what a reader of that terminal would be left with.
namespace weft::detail::dashboard {

/// Removes from each line what a carriage return has had overwritten, as the earlier states of a progress bar.
void drop_overwritten(std::string& text);

/// Removes colours and other escape sequences, applies backspaces, and drops control characters but for tabs and line
/// ends.
[[nodiscard]] std::string plain_text(std::string_view text);

}  // namespace weft::detail::dashboard
