#include "common/base/check.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace weft::detail {

void check_failed(const char* condition, const char* file, int line) {
  throw std::logic_error{fmt::format("a bug in weft: `{}` does not hold at {}:{}", condition, file, line)};
}

}  // namespace weft::detail
