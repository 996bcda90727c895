#include "array/metadata/python_json.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <weft/error.hpp>

#include "array/metadata/values.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

using array::Attribute;

constexpr int max_depth = 100;

// The JSON parser rejects NaN and Infinity, so they pass through it as strings that start with this Unicode
// noncharacter.
constexpr std::string_view marker = "\xef\xb7\x90";
constexpr std::array<std::string_view, 3> non_finite_numbers{"NaN", "Infinity", "-Infinity"};

std::string quote_non_finite_numbers(std::string_view text) {
  std::string result;
  int depth = 0;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text[0] == '"') {
      while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, text.size());
    } else if (text[0] == '[' || text[0] == '{') {
      if (++depth > max_depth) throw Error{fmt::format("it is nested more than {} deep", max_depth)};
    } else if (text[0] == ']' || text[0] == '}') {
      --depth;
    }
    const auto word =
        std::ranges::find_if(non_finite_numbers, [&](std::string_view one) { return text.starts_with(one); });
    if (word != non_finite_numbers.end()) length = word->size();
    result += word == non_finite_numbers.end() ? text.substr(0, length) : fmt::format("\"{}{}\"", marker, *word);
    text.remove_prefix(length);
  }
  return result;
}

bool is_int64(const Json& value) {
  return value.is_number_integer() && !(value.is_number_unsigned() && value.get<std::uint64_t>() >> 63 != 0);
}

bool is_real(const Json& value) { return value.is_number_integer() ? is_int64(value) : json_number(value).has_value(); }

bool is_text(const Json& value) { return value.is_string() && !json_number(value); }

/// `value` is one element or a list of them, and `convert` gives the number of each.
template <class Convert>
Attribute numbers_attribute(const Json& value, Convert convert) {
  std::vector<decltype(convert(value))> numbers;
  for (const Json& one : value) numbers.push_back(convert(one));
  return Attribute{Block{numbers, value.is_array() ? Shape{numbers.size()} : Shape{}}};
}

template <class T>
Json json_of_number(T number) {
  if constexpr (std::is_floating_point_v<T>) {
    const std::size_t word = std::isnan(number) ? 0 : number > 0 ? 1 : 2;
    if (!std::isfinite(number)) return fmt::format("{}{}", marker, non_finite_numbers.at(word));
  }
  return number;
}

}  // namespace

Json parse_json(std::string_view text) {
  try {
    return Json::parse(quote_non_finite_numbers(text));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw Error{printable(shortened(what.substr(what.find(' ') + 1), 300))};
  }
}

std::string json_text(const Json& value, int indent) {
  const std::string text = value.dump(indent, ' ', false, Json::error_handler_t::replace);
  const std::string opening = fmt::format("\"{}", marker);
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at + 1)) {
    const std::size_t start = at + opening.size(), end = text.find('"', start);
    const std::string word = text.substr(start, end - start);
    if (std::ranges::count(non_finite_numbers, word) == 0) continue;
    result += text.substr(done, at - done) + word;
    done = end + 1;
  }
  return result + text.substr(done);
}

std::string valid_utf8(const std::string& text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
}

std::optional<double> json_number(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string() || !value.get_ref<const std::string&>().starts_with(marker)) return std::nullopt;
  const std::string word = value.get_ref<const std::string&>().substr(marker.size());
  using Limits = std::numeric_limits<double>;
  if (word == non_finite_numbers[0]) return Limits::quiet_NaN();
  if (word == non_finite_numbers[1]) return Limits::infinity();
  if (word == non_finite_numbers[2]) return -Limits::infinity();
  return std::nullopt;
}

Attribute attribute_of(const Json& value) {
  // A value that is no list, no object and not null iterates as one element.
  const auto all_are = [&](auto predicate) {
    return !value.is_object() && !value.is_null() && std::all_of(value.begin(), value.end(), predicate);
  };
  if (all_are(is_int64)) return numbers_attribute(value, [](const Json& one) { return one.get<std::int64_t>(); });
  if (all_are(is_real)) return numbers_attribute(value, [](const Json& one) { return json_number(one).value_or(0); });
  if (all_are([](const Json& one) { return one.is_boolean(); }))
    return numbers_attribute(value, [](const Json& one) { return one.get<bool>(); });
  if (is_text(value)) return value.get<std::string>();
  if (all_are(is_text)) return value.get<std::vector<std::string>>();
  return AttributeAccess::json(json_text(value, -1));
}

Json json_of(const Attribute& attribute) {
  if (attribute.kind() == Attribute::Kind::text) return attribute.text();
  if (attribute.kind() == Attribute::Kind::texts) return attribute.texts();
  if (attribute.kind() == Attribute::Kind::json) return parse_json(attribute.to_json());
  const Block block = attribute.block();
  Json list = Json::array();
  for_each_number(block, [&](auto number) { list.push_back(json_of_number(number)); });
  return block.shape().empty() ? list[0] : list;
}

}  // namespace weft::detail::arrays
