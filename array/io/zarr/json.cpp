#include "array/io/zarr/json.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::uint64_t max_bytes = 64 << 20;

}  // namespace

std::optional<std::string> read_document(const Store& store, const char* name) {
  try {
    const std::unique_ptr<Readable> file = store.open(name);
    if (!file) return std::nullopt;
    if (file->size() > max_bytes)
      fail("it has {}, and weft reads up to {}.", format_bytes(file->size()), format_bytes(max_bytes));
    std::string text(file->size(), '\0');
    file->read(0, text);
    return text;
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
}

Json parse_document(std::string_view text, std::string_view name) {
  try {
    Json document = parse_json(text);
    if (!document.is_object()) fail("it is no JSON object");
    return document;
  } catch (const Error& error) {
    fail("its {} is damaged: {}. Copy or write it again.", name, error.what());
  }
}

std::string document_text(const Json& document) { return json_text(document, 2) + "\n"; }

const Json& member(const Json& object, const char* key) {
  static const Json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

std::string string_in(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

std::optional<double> number_in(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  using Limits = std::numeric_limits<double>;
  if (value == "NaN") return Limits::quiet_NaN();
  if (value == "Infinity") return Limits::infinity();
  if (value == "-Infinity") return -Limits::infinity();
  return json_number(value);
}

void reject_field(std::string_view field, const Json& value, std::string_view wanted) {
  fail("its metadata has {} as {}, where weft needs {}.",
       value.is_null() ? "nothing" : printable(shortened(json_text(value, -1), 200)), field, wanted);
}

std::string name_in(const Json& extension) {
  return string_in(extension.is_object() ? member(extension, "name") : extension);
}

Shape lengths_in(const Json& list, const char* field, std::int64_t min_length) {
  const auto is_length = [&](const Json& one) {
    return one.is_number_integer() && one.get<std::int64_t>() >= min_length;
  };
  if (!list.is_array() || list.size() > max_axes || !std::all_of(list.begin(), list.end(), is_length))
    reject_field(field, list, fmt::format("a list of up to {} whole numbers from {} to 2^63", max_axes, min_length));
  return list.get<std::vector<std::int64_t>>();
}

}  // namespace weft::detail::arrays
