#pragma once

#include <cstdint>

#include <weft/detail/archive.hpp>

namespace weft::detail {

/// What travels with a call, besides its arguments, so that a message can say which call it was.
struct PreviewHints {
  static constexpr int count_bits = 8;

  [[nodiscard]] static PreviewHints of(const Writer& arguments) {
    const ArgumentTail& tail = arguments.tail;
    if (!tail.is_needed) return {arguments.map_position};
    const std::size_t size = arguments.position() - tail.start;
    const bool fits = tail.count >> count_bits == 0 && size >> (32 - count_bits) == 0;
    return {arguments.map_position, fits ? static_cast<std::uint32_t>(size << count_bits | tail.count) : 0};
  }

  /// The last `tail_count` arguments take the last `tail_size` bytes of the head. See ArgumentTail.
  [[nodiscard]] std::size_t tail_count() const { return tail & ((1U << count_bits) - 1); }
  [[nodiscard]] std::size_t tail_size() const { return tail >> count_bits; }

  std::uint32_t map_position = 0;  ///< For a call of a `map`: the index of its element, plus one.
  std::uint32_t tail = 0;
};

}  // namespace weft::detail
