#pragma once

#include <functional>
#include <string_view>

namespace weft::detail::exec {

/// Callbacks that receive a command's output as it arrives. If one throws, the command is killed.
struct OutputTap {
  std::function<void(int stream, std::string_view text)> take{};  ///< `stream` is 1 or 2.
  /// Called before the command is started again, so that the output so far can be discarded.
  std::function<void()> start_over{};
};

}  // namespace weft::detail::exec
