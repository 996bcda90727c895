#pragma once

#include <string>
#include <string_view>

namespace weft::detail::supervisor {

/// Formats the frames that a crashing worker wrote to its control block. If addr2line is installed, it adds static
/// functions, files and lines, spending at most two seconds. `program` is the worker's executable.
[[nodiscard]] std::string readable_backtrace(std::string_view frames, const std::string& program);

}  // namespace weft::detail::supervisor
