#pragma once

#include <nlohmann/json_fwd.hpp>

#include <weft/array/metadata.hpp>

/// Reads and writes JSON as Python does, which allows NaN, Infinity and -Infinity as numbers.
namespace weft::detail::arrays {

using Json = nlohmann::json;

/// Makes an attribute of the kind `json` from text that is known to be JSON.
struct AttributeAccess {
  static array::Attribute json(std::string text) {
    array::Attribute attribute{std::move(text)};
    attribute.kind_ = array::Attribute::Kind::json;
    return attribute;
  }
};

/// Throws Error, with the cause alone, for text that is not JSON or is nested very deeply.
[[nodiscard]] Json parse_json(std::string_view text);
/// An `indent` of -1 gives one line.
[[nodiscard]] std::string json_text(const Json& value, int indent);
/// Replaces bytes that are not UTF-8 with U+FFFD, as `json_text` does. Python refuses to read a text that has them.
[[nodiscard]] std::string valid_utf8(const std::string& text);

/// The number, if `value` is one, finite or not.
[[nodiscard]] std::optional<double> json_number(const Json& value);

[[nodiscard]] array::Attribute attribute_of(const Json& value);
[[nodiscard]] Json json_of(const array::Attribute& attribute);

}  // namespace weft::detail::arrays
