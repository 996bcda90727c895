#pragma once

#include <cstdint>

namespace weft::detail {

/// Each kind of primitive has its own names.
enum class PrimitiveKind : std::uint8_t { lock, semaphore, event, queue, variable };

enum class PrimitiveOperation : std::uint8_t {
  acquire,   ///< Takes a hold of a lock or a semaphore, and answers with its fencing token.
  get,       ///< Waits until an event or a variable is set, or takes a queue's first item.
  put,       ///< Sets an event or a variable, or adds an item to a queue.
  clear,     ///< Unsets an event or a variable.
  exchange,  ///< Sets a variable if it has the expected value. It answers with the value before.
  size,      ///< Counts a queue's items.
  undo,      ///< Withdraws an earlier request. If that has been answered, it gives the hold or the item back.
};

}  // namespace weft::detail
