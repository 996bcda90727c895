#include "array/io/zarr/cf_attributes.hpp"

#include <nlohmann/json.hpp>

#include <array>
#include <bit>
#include <cmath>

namespace weft::detail::arrays {
namespace {

// In Zarr 3, xarray writes a float's `_FillValue` as the base64 of a little-endian double.
std::optional<double> double_in_base64(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() != 12 || text.find_first_not_of(digits) != 11) return std::nullopt;
  std::uint64_t bits = 0;
  for (const char digit : text.substr(0, 10)) bits = bits << 6 | digits.find(digit);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4 | digits.find(text[10]) >> 2));
}

std::vector<double> numbers_of(const Json& attributes, const char* name) {
  const Json& value = member(attributes, name);
  std::vector<double> numbers;
  for (const Json& one : value) {  // A single JSON value iterates as one element, and null as none.
    std::optional<double> number = number_in(one);
    if (!number) number = double_in_base64(string_in(one));
    if (!number || numbers.size() == 100) reject_field(name, value, "a number, or `decode_cf = false`");
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<double> number_of(const Json& attributes, const char* name) {
  const std::vector<double> numbers = numbers_of(attributes, name);
  if (numbers.size() > 1) reject_field(name, member(attributes, name), "one number, or `decode_cf = false`");
  return numbers.empty() ? std::nullopt : std::optional{numbers[0]};
}

}  // namespace

void read_cf_attributes(const Json& attributes, std::optional<double> fill, ElementDecoding& decoding) {
  const std::string units = string_in(member(attributes, "units")),
                    original_dtype = string_in(member(attributes, "dtype"));
  if (units.find(" since ") != std::string::npos || original_dtype.starts_with("timedelta64")) {
    fail("xarray would read it as dates or durations, in {}. Give `decode_cf = false` for the stored numbers.",
         in_quotes(units));
  }
  decoding.is_boolean = original_dtype == "bool" && decoding.type.is_integer();
  if (decoding.is_boolean || decoding.type.kind == 'b') return;
  decoding.scale = number_of(attributes, "scale_factor");
  decoding.offset = number_of(attributes, "add_offset");

  if (!fill) fill = number_of(attributes, "_FillValue");
  const std::string is_unsigned = string_in(member(attributes, "_Unsigned"));
  if (decoding.type.is_integer() && (is_unsigned == "true" || is_unsigned == "false")) {
    decoding.type.kind = is_unsigned == "true" ? 'u' : 'i';
    if (fill && std::abs(*fill) < 0x1p63) {
      std::array<char, 8> bits{};
      store(decoding.type, &*fill, 1, bits.data());
      load(decoding.type, bits.data(), 1, &*fill);
    }
  }
  decoding.missing = numbers_of(attributes, "missing_value");
  if (fill) decoding.missing.push_back(*fill);
  std::erase_if(decoding.missing, [](double number) { return std::isnan(number); });
}

}  // namespace weft::detail::arrays
