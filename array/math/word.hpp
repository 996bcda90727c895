#pragma once

#include <cstring>

#include "array/math/step.hpp"

/// An element of any type, held in the first bytes of a 64-bit word.
namespace weft::detail::arrays {

template <class T>
WEFT_ANYWHERE std::uint64_t word_of(T value) {
  std::uint64_t word = 0;
  memcpy(&word, &value, sizeof value);
  return word;
}

template <class T>
WEFT_ANYWHERE T value_of(std::uint64_t word) {
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}

}  // namespace weft::detail::arrays
