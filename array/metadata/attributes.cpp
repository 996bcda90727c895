#include "array/metadata/attributes.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>
#include <cmath>

#include <weft/error.hpp>

#include "array/metadata/python_json.hpp"
#include "array/metadata/values.hpp"
#include "common/base/text.hpp"

namespace weft::array {
namespace {

[[noreturn]] void reject(const Attribute& attribute, const char* wanted) {
  throw Error{fmt::format("the attribute {} was read as {}. Check its kind() first.",
                          detail::printable(detail::shortened(attribute.to_json(), 200)), wanted)};
}

}  // namespace

Attribute::Attribute(Block numbers) : kind_{Kind::numbers}, numbers_{std::move(numbers)} {
  if (numbers_.shape().size() > 1) {
    throw Error{fmt::format("an attribute cannot have the shape {}. Give one number or a list.",
                            detail::arrays::format_shape(numbers_.shape()))};
  }
}

Attribute Attribute::from_json(const std::string& text) {
  try {
    return detail::arrays::attribute_of(detail::arrays::parse_json(text));
  } catch (const Error& error) {
    throw Error{fmt::format("the attribute is not JSON: {}.", error.what())};
  }
}

std::string Attribute::text() const {
  if (kind_ == Kind::json || texts_.size() != 1) reject(*this, "one text");
  return texts_.front();
}

std::vector<std::string> Attribute::texts() const {
  if (kind_ == Kind::json || numbers_.size() != 0) reject(*this, "texts");
  return texts_;
}

double Attribute::number() const {
  if (numbers_.size() != 1) reject(*this, "one number");
  return numbers().front();
}

std::vector<double> Attribute::numbers() const { return detail::arrays::doubles_of(block()); }

Block Attribute::block() const {
  if (kind_ != Kind::numbers) reject(*this, "numbers");
  return numbers_;
}

std::string Attribute::to_json() const {
  return kind_ == Kind::json ? texts_.front() : detail::arrays::json_text(detail::arrays::json_of(*this), -1);
}

bool Attribute::operator==(const Attribute& other) const {
  return kind_ == other.kind_ && texts_ == other.texts_ &&
         detail::arrays::canonical_bytes(numbers_) == detail::arrays::canonical_bytes(other.numbers_);
}

}  // namespace weft::array

namespace weft::detail::arrays {
namespace {

constexpr std::array extremes{"actual_range", "actual_min", "actual_max", "data_min", "data_max"};
constexpr std::array valid_limits{"valid_range", "valid_min", "valid_max"};
constexpr std::array masks{"_FillValue", "missing_value"};
/// With these, the stored numbers are not in the units that the attributes give.
constexpr std::array packing{"scale_factor", "add_offset", "_Unsigned"};

template <std::size_t N>
bool has_any(const Attributes& attrs, const std::array<const char*, N>& names) {
  return std::ranges::any_of(names, [&](const char* name) { return attrs.contains(name); });
}

template <std::size_t N>
void erase_all(Attributes& attrs, const std::array<const char*, N>& names) {
  for (const char* name : names) attrs.erase(name);
}

}  // namespace

std::string text_of(const Attributes& attrs, const std::string& name) {
  const auto found = attrs.find(name);
  if (found == attrs.end()) return "";
  const Attribute& value = found->second;
  const bool is_text =
      value.kind() == Attribute::Kind::text || (value.kind() == Attribute::Kind::texts && value.texts().size() == 1);
  return is_text ? value.text() : "";
}

bool has_packing(const Attributes& attrs) { return has_any(attrs, packing) || has_any(attrs, masks); }

Attributes without_packing(Attributes attrs) {
  if (has_any(attrs, packing)) erase_all(attrs, valid_limits);  // They are limits of the stored numbers.
  erase_all(attrs, packing);
  erase_all(attrs, masks);
  if (text_of(attrs, "dtype") == "bool") attrs.erase("dtype");
  return attrs;
}

bool has_extremes(const Attributes& attrs) { return has_any(attrs, extremes); }

Attributes without_extremes(Attributes attrs) {
  erase_all(attrs, extremes);
  return attrs;
}

Attributes without_limits(Attributes attrs) {
  erase_all(attrs, valid_limits);
  return without_extremes(std::move(attrs));
}

Attributes units_only(const Attributes& attrs) {
  Attributes kept;
  if (has_any(attrs, packing)) return kept;
  for (const char* name : {"units", "calendar", "standard_name"}) {
    if (const auto found = attrs.find(name); found != attrs.end()) kept.insert(*found);
  }
  return kept;
}

Attributes after_cast(Attributes attrs, DType from, DType to) {
  if (to == DType::boolean || attrs.contains("_Unsigned")) return {};
  attrs.erase("dtype");
  if (to == DType::float64 || (from == DType::int32 && to == DType::int64)) return attrs;
  // Without its mask, a packed fill value would be unpacked as if it were data.
  if (has_any(attrs, packing) && has_any(attrs, masks)) return {};
  erase_all(attrs, masks);
  return without_limits(std::move(attrs));
}

Attributes in_common(Attributes a, const Attributes& b) {
  const auto agree_on = [&](const std::string& name) {
    const auto in_a = std::as_const(a).find(name), in_b = b.find(name);
    return in_a == a.end() || in_b == b.end() ? in_a == a.end() && in_b == b.end() : in_a->second == in_b->second;
  };
  if (!std::ranges::all_of(packing, agree_on)) return {};
  if (!agree_on("calendar")) a.erase("units");
  for (auto entry = a.begin(); entry != a.end();) entry = agree_on(entry->first) ? std::next(entry) : a.erase(entry);
  return a;
}

}  // namespace weft::detail::arrays
