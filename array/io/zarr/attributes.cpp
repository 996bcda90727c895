#include "array/io/zarr/attributes.hpp"

#include <nlohmann/json.hpp>

#include <bit>
#include <cmath>

#include "array/io/cf_packing.hpp"
#include "array/metadata/attributes.hpp"
#include "array/metadata/values.hpp"

namespace weft::detail::arrays {
namespace {

// In Zarr 3, xarray writes a float's `_FillValue` as the base64 of a little-endian double.
constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::optional<double> double_in_base64(std::string_view text) {
  if (text.size() != 12 || text.find_first_not_of(base64_digits) != 11) return std::nullopt;
  std::uint64_t bits = 0;
  for (const char digit : text.substr(0, 10)) bits = bits << 6 | base64_digits.find(digit);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4 | base64_digits.find(text[10]) >> 2));
}

std::string base64_of(double number) {
  const std::uint64_t bits = __builtin_bswap64(std::bit_cast<std::uint64_t>(number));
  std::string text;
  for (int shift = 58; shift > 0; shift -= 6) text += base64_digits[bits >> shift & 63];
  return text + base64_digits[bits << 2 & 63] + '=';
}

/// The value of an attribute that holds numbers, which writers also spell as texts or as unsigned 64-bit integers.
Attribute numeric_attribute(const Json& value) {
  Attribute plain = attribute_of(value);
  if (plain.kind() == Attribute::Kind::numbers) return plain;
  std::vector<double> numbers;
  for (const Json& one : value) {  // A single JSON value iterates as one element.
    std::optional<double> number = number_in(one);
    if (!number) number = double_in_base64(string_in(one));
    if (!number) return plain;
    numbers.push_back(*number);
  }
  return value.is_array() || numbers.size() != 1 ? Attribute{numbers} : Attribute{numbers[0]};
}

bool is_value_of(const Attribute& attribute, DType dtype) {
  if (attribute.kind() != Attribute::Kind::numbers || attribute.block().size() != 1) return false;
  if (dtype >= DType::float32 || attribute.block().dtype() == dtype) return true;
  const double number = attribute.number(), limit = dtype == DType::int32 ? 0x1p31 : 0x1p63;
  if (dtype == DType::boolean) return number == 0 || number == 1;
  return number == std::trunc(number) && number >= -limit && number < limit;
}

}  // namespace

void read_attributes(const Json& attributes, const Json& names, ZarrArray& array) {
  if (names.is_array() && names.size() == array.shape.size()) {
    for (const Json& name : names) array.dims.push_back(string_in(name));
  }
  if (!attributes.is_object()) return;
  for (const auto& [name, value] : attributes.items()) {
    // These describe the store, and would be false of any other.
    if (name == "_ARRAY_DIMENSIONS" || name.starts_with("_nczarr_") || name.starts_with("_NCZARR_")) continue;
    const bool is_numeric =
        name == "_FillValue" || name == "missing_value" || name == "scale_factor" || name == "add_offset";
    if (!is_numeric || !value.is_null())
      array.attrs.emplace(name, is_numeric ? numeric_attribute(value) : attribute_of(value));
  }
}

void apply_cf_attributes(ZarrArray& array) {
  read_cf_packing(array.attrs, std::nullopt, array.decoding);
  array.attrs = without_packing(std::move(array.attrs));
}

Json stored_attributes(const Attributes& attrs, std::optional<DType> dtype, int format, Json& fill) {
  Json stored = Json::object();
  for (const auto& [name, value] : attrs) {
    if (name != "_FillValue") stored[name] = json_of(value);
  }
  const auto found = attrs.find("_FillValue");
  if (found == attrs.end() || !dtype || !is_value_of(found->second, *dtype)) return stored;
  const Attribute& mark = found->second;
  const double number = *dtype == DType::float32 ? static_cast<float>(mark.number()) : mark.number();
  Json& place = format == 2 ? fill : stored["_FillValue"];
  if (*dtype == DType::boolean)
    place = number != 0;
  else if (*dtype < DType::float32)
    place = widened(mark.block(), DType::int64).item<std::int64_t>();
  else if (format == 3)
    place = base64_of(number);
  else  // Zarr spells NaN and the infinities as strings.
    place = std::isfinite(number) ? Json(number) : Json(Attribute{number}.to_json());
  return stored;
}

}  // namespace weft::detail::arrays
