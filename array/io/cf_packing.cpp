#include "array/io/cf_packing.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "array/io/file.hpp"
#include "array/metadata/metadata.hpp"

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
}

}  // namespace weft::detail::arrays
