#include "array/io/zarr/json.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <limits>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::uint64_t max_bytes = 64 << 20;
constexpr int max_depth = 100;

// The JSON parser rejects NaN and Infinity, so they pass through it as strings that start with this Unicode
// noncharacter.
constexpr std::string_view marker = "\xef\xb7\x90";
constexpr std::array<std::string_view, 3> non_finite_numbers{"NaN", "Infinity", "-Infinity"};

std::string quote_non_finite_numbers(std::string_view text, std::string_view name) {
  std::string result;
  int depth = 0;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text[0] == '"') {
      while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, text.size());
    } else if (text[0] == '[' || text[0] == '{') {
      if (++depth > max_depth) fail("its {} is nested more than {} deep.", name, max_depth);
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

std::string dumped(const Json& value, int indent) {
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

}  // namespace

std::optional<std::string> read_document(const Path& path) {
  try {
    const std::optional<File> file = File::open_for_reading(path);
    if (!file) return std::nullopt;
    if (file->size() > max_bytes)
      fail("it has {}, and weft reads up to {}.", format_bytes(file->size()), format_bytes(max_bytes));
    std::string text(file->size(), '\0');
    file->read(0, text);
    return text;
  } catch (const Error& error) {
    fail("{}: {}", path.filename().native(), error.what());
  }
}

Json parse_document(std::string_view text, std::string_view name) {
  try {
    Json document = Json::parse(quote_non_finite_numbers(text, name));
    if (!document.is_object()) fail("its {} is damaged: it is no JSON object. Copy or write it again.", name);
    return document;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("its {} is damaged: {}. Copy or write it again.", name,
         printable(shortened(what.substr(what.find(' ') + 1), 300)));
  }
}

std::string document_text(const Json& document) { return dumped(document, 2) + "\n"; }

const Json& member(const Json& object, const char* key) {
  static const Json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

std::string string_in(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

std::optional<double> number_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  std::string word = string_in(value);
  if (word.starts_with(marker)) word.erase(0, marker.size());
  using Limits = std::numeric_limits<double>;
  if (word == non_finite_numbers[0]) return Limits::quiet_NaN();
  if (word == non_finite_numbers[1]) return Limits::infinity();
  if (word == non_finite_numbers[2]) return -Limits::infinity();
  return std::nullopt;
}

void reject_field(std::string_view field, const Json& value, std::string_view wanted) {
  fail("its metadata has {} as {}, where weft needs {}.",
       value.is_null() ? "nothing" : printable(shortened(dumped(value, -1), 200)), field, wanted);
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
