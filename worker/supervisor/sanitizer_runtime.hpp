#pragma once

#include <string_view>

/// The runtime of a sanitizer that the user's program may have been built with. Without one, these do nothing.
namespace weft::detail::supervisor {

/// Has each sanitizer call `callback` when it is about to end the process. That replaces any earlier callback.
void call_when_sanitizer_exits(void (*callback)());

/// Whether a sanitizer has installed the signal's handler.
[[nodiscard]] bool sanitizer_handles(int signal);

/// The file to which reports go, because of the option `log_path`. Empty if they go to a standard stream. Call it
/// from the callback.
[[nodiscard]] std::string_view sanitizer_log_path();

}  // namespace weft::detail::supervisor
