#pragma once

#include <cstdint>
#include <string_view>

namespace weft::detail {

/// XXH3, which gives the same answer in every process and on every machine.
[[nodiscard]] std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);

[[nodiscard]] std::uint64_t hash_pair(std::uint64_t first, std::uint64_t second);

}  // namespace weft::detail
