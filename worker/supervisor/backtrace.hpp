#pragma once

#include <string>
#include <string_view>

namespace weft::detail::supervisor {

/// Formats the frames that a crashing worker wrote to its control block. It adds functions and, where
/// there is debug information, files, lines and inlined calls, as far as it gets in two seconds. `program` is the
/// worker's executable.
[[nodiscard]] std::string readable_backtrace(std::string_view frames, const std::string& program);

}  // namespace weft::detail::supervisor
