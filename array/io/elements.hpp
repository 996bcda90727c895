#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/base/shape.hpp"

namespace weft::detail::arrays {

/// The type of the elements in a file.
struct StoredType {
  char kind = 'f';  ///< As in NumPy: 'b', 'i', 'u' or 'f'.
  std::size_t width = 8;
  bool is_swapped = false;  ///< Whether the byte order differs from this machine's.

  [[nodiscard]] bool is_integer() const { return kind == 'i' || kind == 'u'; }
  bool operator==(const StoredType&) const = default;
};

/// Parses a type name such as "<f8" or "float64". Dates and durations are int64. Throws Error, with advice, for a type
/// that no array can hold exactly.
[[nodiscard]] StoredType stored_type(std::string_view name);
[[nodiscard]] StoredType stored_type(DType dtype);
/// NumPy's code for the type, such as "<f8".
[[nodiscard]] std::string numpy_name(StoredType type);

void swap_bytes(char* elements, std::size_t count, std::size_t width);

/// `load` and `store` convert between stored elements and numbers, as a cast would. `Number` is `double`, or
/// `std::int64_t` for integers and booleans. `store` does not support float16.
template <class Number>
void load(StoredType type, const char* in, std::size_t count, Number* out);
template <class Number>
void store(StoredType type, const Number* in, std::size_t count, char* out);

/// How stored elements become the elements of an array: they are widened, and unpacked by the CF conventions as in
/// xarray.
struct ElementDecoding {
  StoredType type{};
  std::vector<double> missing{};  ///< Stored values that are read as NaN.
  std::optional<double> scale{};
  std::optional<double> offset{};
  bool is_boolean = false;
  /// Whether `scale` and `offset` are applied in float32, which must be able to hold every stored value.
  bool unpacks_to_float32 = false;

  [[nodiscard]] DType dtype() const;
  /// Decodes `count` elements. `in` and `out` may be the same if both types have the same width. Throws Error for a
  /// uint64 that int64 cannot hold.
  void apply(const char* in, std::size_t count, char* out) const;
};

}  // namespace weft::detail::arrays
