#pragma once

#include <cstdint>

#include "common/memory/device_storage.hpp"

/// A spilled value keeps its shape and size, with stand-ins for the parts that are on disk. Copies of it share them.
namespace weft::detail {

/// One part of a value, in a file. `bring_home` throws Error unless it finds the very bytes that were written.
class OnDisk : public DeviceStorage {};

/// False for a part that is elsewhere already, or smaller than what would stand in for it.
[[nodiscard]] bool is_spillable(const Bytes& part);

/// The bytes in the value's spillable parts.
[[nodiscard]] std::uint64_t spillable_bytes(const Value& value);

[[nodiscard]] bool is_spilled(const Value& value);

/// Whether two spilled values lie in the same place.
[[nodiscard]] bool is_same_copy(const Value& first, const Value& second);

/// The value with its parts read from disk. It blocks for as long as that takes, and throws Error.
[[nodiscard]] Value read_back(Value value);

template <class V, class Visit>
void for_each_part(V& value, Visit visit) {
  visit(value.head);
  for (auto& block : value.blocks) visit(block);
}

}  // namespace weft::detail
