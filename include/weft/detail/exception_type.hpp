#pragma once

#include <typeinfo>

#include <weft/detail/bytes.hpp>
#include <weft/detail/export.hpp>

namespace weft::detail {

/// What WEFT_EXCEPTION knows of a type.
struct ExceptionType {
  const std::type_info* type;
  const char* place;
  /// Encodes the exception that is being handled. False if it is neither of this type nor derived from it.
  bool (*save)(Value& value);
  /// Fills a std::optional of this type.
  void (*load)(const Value& value, void* optional);
};

WEFT_API bool register_exception(const ExceptionType& type) noexcept;

}  // namespace weft::detail
