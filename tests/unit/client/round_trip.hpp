#pragma once

#include <string>

#include <weft/weft.hpp>

namespace values {

template <class T>
weft::detail::Value encoded(const T& value) {
  weft::detail::Writer out;
  out(value);
  return out.finish();
}

template <class T>
T round_trip(const T& value) {
  return weft::detail::decode<T>({encoded(value), {}});
}

template <class T>
bool survives(const T& value) {
  return round_trip(value) == value;
}

/// What a checkpoint stores of the type.
template <class T>
std::string layout() {
  return weft::detail::Layout::of<T>().substr(std::string{"() -> "}.size());
}

/// The layout, the bytes in hexadecimal, and the size of each block.
template <class T>
std::string stored_form(const T& value) {
  const weft::detail::Value bytes = encoded(value);
  std::string text = layout<T>() + ' ';
  for (const char byte : bytes.head.view()) {
    for (const int shift : {4, 0}) text += "0123456789abcdef"[(byte >> shift) & 15];
  }
  for (const weft::detail::Bytes& block : bytes.blocks) text += " +" + std::to_string(block.size());
  return text;
}

}  // namespace values
