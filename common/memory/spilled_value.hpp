#pragma once

#include <cstdint>

#include "common/memory/device_storage.hpp"

/// A spilled value keeps its shape and size, with placeholders for the parts that are on disk. Copies of the value
/// share the placeholders.
namespace weft::detail {

/// One part of a value, in a file. `copy_to_host` throws Error unless it finds exactly the bytes that were written.
class OnDisk : public DeviceStorage {};

/// A value on its way to disk. The writer replaces `value` with its spilled form, or leaves it if the write fails.
struct SpillItem {
  const Value* origin;  ///< Identifies the value to its owner. It may dangle, so it is never dereferenced.
  Value value;
};

/// False for a part that is on disk or on a GPU already, or is smaller than its placeholder would be.
[[nodiscard]] bool is_spillable(const Bytes& part);

/// The bytes in the value's spillable parts.
[[nodiscard]] std::uint64_t spillable_bytes(const Value& value);

[[nodiscard]] bool is_spilled(const Value& value);

/// Whether two spilled values refer to the same bytes on disk.
[[nodiscard]] bool is_same_copy(const Value& first, const Value& second);

/// The value with its parts read from disk. It blocks for as long as that takes, and throws Error.
[[nodiscard]] Value read_back(Value value);

/// Visits the head and the blocks of a value.
template <class V, class Visit>
void for_each_part(V& value, Visit visit) {
  visit(value.head);
  for (auto& block : value.blocks) visit(block);
}

}  // namespace weft::detail
