#pragma once

#include <cstdint>
#include <random>

namespace weft::detail {

/// A number that differs from call to call and from run to run. It is not for secrets.
[[nodiscard]] inline std::uint64_t random_word() {
  thread_local std::mt19937_64 random{std::uint64_t{std::random_device{}()} << 32 | std::random_device{}()};
  return random();
}

}  // namespace weft::detail
