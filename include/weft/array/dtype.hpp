#pragma once

#include <cstdint>

namespace weft::array {

enum class DType : std::uint8_t { boolean, int32, int64, float32, float64 };

}  // namespace weft::array
