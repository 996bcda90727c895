#pragma once

#include <string>
#include <typeinfo>
#include <vector>

#include <weft/detail/exception_type.hpp>

namespace weft::detail {

struct RegisteredException : ExceptionType {
  /// Identifies the type in every process of one build. It includes the source location, since private types of two
  /// files may share a name.
  std::string key;
};

/// The types that were given to WEFT_EXCEPTION.
[[nodiscard]] std::vector<RegisteredException> registered_exceptions();

}  // namespace weft::detail
