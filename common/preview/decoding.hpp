#pragma once

#include <cstdint>

namespace weft::detail {

/// Whether a preview may decode small objects whose type has a `serialize` or a Serializer, in order to show their
/// fields. That runs the user's code, so it is only for a task's own thread, without the lock.
enum class Decoding : std::uint8_t { none, allowed };

}  // namespace weft::detail
