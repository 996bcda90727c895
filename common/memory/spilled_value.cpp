#include "common/memory/spilled_value.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

constexpr std::size_t min_spilled_part = 128;

const OnDisk* on_disk(const Bytes& part) { return dynamic_cast<const OnDisk*>(device_storage_of(part)); }

}  // namespace

bool is_spillable(const Bytes& part) { return part.size() >= min_spilled_part && device_storage_of(part) == nullptr; }

std::uint64_t spillable_bytes(const Value& value) {
  std::uint64_t bytes = 0;
  for_each_part(value, [&](const Bytes& part) { bytes += is_spillable(part) ? part.size() : 0; });
  return bytes;
}

bool is_spilled(const Value& value) {
  bool spilled = false;
  for_each_part(value, [&](const Bytes& part) { spilled = spilled || on_disk(part) != nullptr; });
  return spilled;
}

bool is_same_copy(const Value& first, const Value& second) {
  const auto same = [](const Bytes& a, const Bytes& b) { return on_disk(a) == on_disk(b); };
  return same(first.head, second.head) && std::ranges::equal(first.blocks, second.blocks, same);
}

Value read_back(Value value) {
  for_each_part(value, [](Bytes& part) {
    if (const OnDisk* place = on_disk(part)) part = place->copy_to_host();
  });
  return value;
}

}  // namespace weft::detail
