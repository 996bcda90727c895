#pragma once

#include <cstring>

#include "array/math/step.hpp"

/// Conversions for an element of any type that is held in the first bytes of a 64-bit word.
namespace weft::detail::arrays {

template <class T>
WEFT_HOST_DEVICE_INLINE std::uint64_t word_of(T value) {
  std::uint64_t word = 0;
  memcpy(&word, &value, sizeof value);
  return word;
}

template <class T>
WEFT_HOST_DEVICE_INLINE T value_of(std::uint64_t word) {
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}

}  // namespace weft::detail::arrays
