#pragma once

#include <cstdint>

#include <weft/detail/bytes.hpp>

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// Returns test data in which the first byte of each page encodes the seed and the page's number, and the last byte is
/// the seed.
inline weft::detail::Bytes sample(std::size_t size, int seed) {
  auto bytes = weft::detail::Bytes::uninitialized(size);
  for (std::size_t at = 0; at < size; at += 4096) bytes.data()[at] = static_cast<char>(at / 4096 % 251 + seed);
  bytes.data()[size - 1] = static_cast<char>(seed);
  return bytes;
}

inline bool is_sample(const weft::detail::Bytes& bytes, int seed) {
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 4096) {
    if (bytes.data()[at] != static_cast<char>(at / 4096 % 251 + seed)) return false;
  }
  return bytes.size() != 0 && bytes.view().back() == static_cast<char>(seed);
}
