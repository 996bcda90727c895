#include "array/io/cf_packing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "array/io/file.hpp"
#include "array/metadata/metadata.hpp"
#include "array/metadata/time_units.hpp"

namespace weft::detail::arrays {
namespace {

std::vector<double> numbers_of(const Attributes& attrs, const std::string& name, std::size_t max_count) {
  const auto found = attrs.find(name);
  if (found == attrs.end()) return {};
  if (found->second.kind() != Attribute::Kind::numbers || found->second.block().size() > max_count) {
    fail("its {} is {}, and must be {}. Give `decode_cf = false` for the stored numbers.", name,
         in_quotes(found->second.to_json()), max_count == 1 ? "one number" : "a number or a few");
  }
  return found->second.numbers();
}

std::optional<double> number_of(const Attributes& attrs, const std::string& name) {
  const std::vector<double> numbers = numbers_of(attrs, name, 1);
  return numbers.empty() ? std::nullopt : std::optional{numbers[0]};
}

bool is_float32(const Attributes& attrs, const std::string& name) {
  return attrs.at(name).block().dtype() == DType::float32;
}

/// Whether the values are times whose only mark for a missing one is NumPy's. The attributes are compared as integers,
/// since NetCDF's default fill value rounds to the same double.
bool is_marked_by_nat(const Attributes& attrs, const ElementDecoding& decoding) {
  const auto is_nat = [&](const char* name) {
    const auto found = attrs.find(name);
    if (found == attrs.end() || found->second.kind() != Attribute::Kind::numbers) return true;
    const Block marks = found->second.block();
    if (marks.dtype() != DType::int64) return true;
    return std::ranges::all_of(marks.values<std::int64_t>(), [](std::int64_t mark) { return mark == not_a_time; });
  };
  const bool is_time = has_time_units(attrs) || text_of(attrs, "dtype").starts_with("timedelta64");
  return is_time && decoding.type.kind == 'i' && !decoding.scale && !decoding.offset &&
         decoding.missing == std::vector{static_cast<double>(not_a_time)} && is_nat("_FillValue") &&
         is_nat("missing_value");
}

}  // namespace

void read_cf_packing(const Attributes& attrs, std::optional<double> fill, ElementDecoding& decoding) {
  StoredType& type = decoding.type;
  decoding.is_boolean = text_of(attrs, "dtype") == "bool" && type.is_integer();
  if (decoding.is_boolean || type.kind == 'b') return;
  decoding.scale = number_of(attrs, "scale_factor");
  decoding.offset = number_of(attrs, "add_offset");
  decoding.unpacks_to_float32 = type.width <= (type.is_integer() ? 2 : 4) && decoding.scale &&
                                is_float32(attrs, "scale_factor") &&
                                (!decoding.offset || is_float32(attrs, "add_offset"));

  if (!fill) fill = number_of(attrs, "_FillValue");
  const std::string is_unsigned = text_of(attrs, "_Unsigned");
  if (type.is_integer() && (is_unsigned == "true" || is_unsigned == "false")) {
    type.kind = is_unsigned == "true" ? 'u' : 'i';
    if (fill && std::abs(*fill) < 0x1p63) {
      std::array<char, 8> bits{};
      store(type, &*fill, 1, bits.data());
      load(type, bits.data(), 1, &*fill);
    }
  }
  decoding.missing = numbers_of(attrs, "missing_value", 100);
  if (fill) decoding.missing.push_back(*fill);
  std::erase_if(decoding.missing, [](double number) { return std::isnan(number); });
  // A mark such as 1e20 is often given as a double, which no float32 equals.
  for (double& mark : decoding.missing) {
    if (type.kind == 'f' && type.width == 4 && std::abs(mark) <= std::numeric_limits<float>::max())
      mark = static_cast<float>(mark);
  }
  std::ranges::sort(decoding.missing);
  decoding.missing.erase(std::unique(decoding.missing.begin(), decoding.missing.end()), decoding.missing.end());
  // Such times stay integers, since float64 cannot hold nanoseconds.
  if (is_marked_by_nat(attrs, decoding)) decoding.missing.clear();
}

bool is_misread(const Attributes& attrs, const ElementDecoding& decoding) {
  return attrs.contains("_Unsigned") && decoding.type.width != size_of(decoding.dtype());
}

}  // namespace weft::detail::arrays
