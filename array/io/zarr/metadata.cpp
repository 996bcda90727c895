#include "array/io/zarr/metadata.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>

#include "array/io/dates.hpp"
#include "array/io/zarr/attributes.hpp"
#include "array/io/zarr/codec_metadata.hpp"
#include "array/io/zarr/texts.hpp"
#include "array/metadata/time_units.hpp"
#include "common/base/hash.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void reject_group(const Store& group) {
  constexpr std::size_t max_named = 20;
  std::vector<std::string> names = group.members(max_named + 1);
  if (names.empty()) fail("it is a Zarr group with nothing in it.");
  std::ranges::transform(names, names.begin(), in_quotes);
  if (names.size() > max_named) names.back() = "and more";
  fail("it is a Zarr group, not an array. Add the name of a member to the path: {}.", joined(names));
}

/// The name of a type as `stored_type` takes it. Zarr 3 gives the unit of dates and durations apart.
std::string type_name_in(const Json& type) {
  std::string name = type.is_array() ? "structured" : name_in(type);
  if (name != "numpy.datetime64" && name != "numpy.timedelta64") return name;
  const Json& settings = member(type, "configuration");
  return fmt::format("{}8[{}{}]", name == "numpy.datetime64" ? 'M' : 'm',
                     number_in(member(settings, "scale_factor")).value_or(1), string_in(member(settings, "unit")));
}

/// Sets the type of the elements, once the grid is known. Returns whether they are NumPy's dates or durations.
bool read_type(const Json& type, bool allows_texts, ZarrArray& array) {
  if (const auto texts = allows_texts ? text_type(type, element_count(array.file_shape)) : std::nullopt) {
    array.decoding.type = *texts;
    return false;
  }
  const std::string name = type_name_in(type);
  array.decoding.type = stored_type(name);
  array.attrs = attributes_of_type(name);
  return !array.attrs.empty();
}

char separator_in(const Json& value, char otherwise) {
  if (value.is_null()) return otherwise;
  const std::string text = string_in(value);
  if (text != "." && text != "/") reject_field("the separator in keys", value, R"("." or "/")");
  return text[0];
}

/// Sets the array's `fill` from the metadata's fill value, and returns that value as it is stored.
double read_fill(const Json& value, ZarrArray& array) {
  StoredType type = array.decoding.type;
  type.is_swapped = false;
  const std::string text = string_in(value);
  if (array.is_text()) {
    if (type.kind != 'S') array.fill_text = text;  // Bytes are given in base64, and are nearly always empty.
    return 0;
  }
  if (text == "NaT") return read_fill(not_a_time, array);
  const std::optional<double> number = value.is_null() ? 0 : number_in(value);
  char* fill = array.fill.data();
  if (type.kind == 'f' && text.starts_with("0x") && text.size() == 2 + 2 * type.width) {
    std::uint64_t bits = 0;
    if (std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16).ptr != text.data() + text.size())
      reject_field("fill_value", value, "a number");
    const auto integer = static_cast<std::int64_t>(bits);
    store({'u', type.width}, &integer, 1, fill);
  } else if (!number) {
    reject_field("fill_value", value, "a number");
  } else if (type.kind == 'f') {
    type.width = std::max<std::size_t>(type.width, 4);
    store(type, &*number, 1, fill);
  } else if (value.is_number_integer()) {
    const auto integer = value.get<std::int64_t>();
    store(type, &integer, 1, fill);
  } else {
    store(type, &*number, 1, fill);
  }
  array.fill_decoding.type = type;
  double stored = 0;
  load(type, fill, 1, &stored);
  if (type.kind != 'f' && stored != *number) reject_field("fill_value", value, "a value of its type");
  return stored;
}

void read_grid(const Json& shape, const Json& chunk_shape, ZarrArray& array) {
  array.shape = lengths_in(shape, "shape", 0);
  const bool is_empty = element_count(array.shape) == 0;
  array.file_shape = lengths_in(chunk_shape, "the shape of a chunk", is_empty ? 0 : 1);
  if (array.file_shape.size() != array.shape.size())
    reject_field("the shape of a chunk", chunk_shape,
                 fmt::format("a length for each axis of {}", format_shape(array.shape)));
  for (std::int64_t& length : array.file_shape) length = std::max<std::int64_t>(length, 1);
}

ZarrArray read_version_2(const Json& metadata, const Json& attributes, ZarrReadOptions options) {
  if (member(metadata, "zarr_format") != 2) reject_field("zarr_format", member(metadata, "zarr_format"), "2");
  ZarrArray array;
  const Json& type = member(metadata, "dtype");
  if (!type.is_string() && !type.is_array()) reject_field("dtype", type, "the name of a type");
  read_grid(member(metadata, "shape"), member(metadata, "chunks"), array);
  const bool has_dates = read_type(type, options.allows_texts, array);
  array.keys = {false, separator_in(member(metadata, "dimension_separator"), '.')};
  read_codecs_2(metadata, array);

  const Json& fill_value = member(metadata, "fill_value");
  const double fill = read_fill(has_dates && fill_value.is_null() ? Json(not_a_time) : fill_value, array);
  read_attributes(attributes, member(attributes, "_ARRAY_DIMENSIONS"), array);
  if (!attributes.contains("_ARRAY_DIMENSIONS") || has_dates || array.is_text()) return array;
  if (!fill_value.is_null() && array.decoding.type.kind != 'b') {
    const Attribute given = attribute_of(fill_value);
    const bool is_exact = array.decoding.type.is_integer() && given.kind() == Attribute::Kind::numbers;
    array.attrs["_FillValue"] = is_exact ? given : fill;
  }
  if (options.decode_cf) apply_cf_attributes(array);
  return array;
}

void reject_extensions(const Json& metadata) {
  constexpr std::array<std::string_view, 11> known{
      "zarr_format", "node_type", "shape",      "data_type",       "chunk_grid",          "chunk_key_encoding",
      "fill_value",  "codecs",    "attributes", "dimension_names", "storage_transformers"};
  for (const auto& [key, value] : metadata.items()) {
    if (std::ranges::count(known, key) == 0 && member(value, "must_understand") != false)
      fail("its metadata has the extension {}, which weft does not know.", in_quotes(key));
  }
  const Json& transformers = member(metadata, "storage_transformers");
  if (!transformers.empty()) reject_field("storage_transformers", transformers, "none");
}

ZarrArray read_version_3(const Json& metadata, ZarrReadOptions options) {
  if (member(metadata, "zarr_format") != 3) reject_field("zarr_format", member(metadata, "zarr_format"), "3");
  if (member(metadata, "node_type") != "array") reject_field("node_type", member(metadata, "node_type"), "\"array\"");
  reject_extensions(metadata);
  ZarrArray array;
  const Json& grid = member(metadata, "chunk_grid");
  if (name_in(grid) != "regular") reject_field("chunk_grid", grid, "a regular one");
  read_grid(member(metadata, "shape"), member(member(grid, "configuration"), "chunk_shape"), array);
  const bool has_dates = read_type(member(metadata, "data_type"), options.allows_texts, array);

  const Json& keys = member(metadata, "chunk_key_encoding");
  const bool is_default = name_in(keys) == "default";
  if (!is_default && name_in(keys) != "v2") reject_field("chunk_key_encoding", keys, R"("default" or "v2")");
  array.keys = {is_default, separator_in(member(member(keys, "configuration"), "separator"), is_default ? '/' : '.')};
  read_codecs_3(metadata, array);

  read_fill(member(metadata, "fill_value"), array);
  const Json& names = member(metadata, "dimension_names");
  read_attributes(member(metadata, "attributes"), names, array);
  if (options.decode_cf && (array.shape.empty() || names.is_array()) && !has_dates && !array.is_text())
    apply_cf_attributes(array);
  return array;
}

ZarrArray read_version_2(const Store& store, const std::string& text, ZarrReadOptions options) {
  std::string attributes_text;
  Json attributes;
  try {
    attributes_text = read_document(store, ".zattrs").value_or("{}");
    attributes = parse_document(attributes_text, ".zattrs");
  } catch (const Error&) {
    if (options.decode_cf) throw;  // The stored numbers do not depend on the attributes.
  }
  ZarrArray array = read_version_2(parse_document(text, ".zarray"), attributes, options);
  array.document = ".zarray";
  array.hash = hash_bytes(text + (options.decode_cf ? attributes_text : "{}"));
  return array;
}

}  // namespace

std::optional<ZarrArray> read_zarr_array(const Store& store, ZarrReadOptions options) {
  std::optional<ZarrArray> array;
  if (const std::optional<std::string> text = read_document(store, "zarr.json")) {
    const Json metadata = parse_document(*text, "zarr.json");
    if (member(metadata, "node_type") == "group") reject_group(store);
    array = read_version_3(metadata, options);
    array->hash = hash_bytes(*text);
  } else if (const std::optional<std::string> old_text = read_document(store, ".zarray")) {
    array = read_version_2(store, *old_text, options);
  } else {
    if (store.has(".zgroup")) reject_group(store);
    return std::nullopt;
  }
  const StoredType fill_type{array->decoding.type.kind, array->fill_decoding.type.width};
  array->fill_decoding = array->decoding;
  array->fill_decoding.type = fill_type;
  return array;
}

ZarrNode zarr_node(const Path& folder) {
  if (!fs::is_directory(folder)) return {};
  if (const std::optional<std::string> text = read_document(Store::folder(folder), "zarr.json")) {
    const Json metadata = parse_document(*text, in_quotes((folder / "zarr.json").native()));
    const std::string type = string_in(member(metadata, "node_type"));
    return {type == "array" || type == "group" ? 3 : 0, type == "group"};
  }
  if (fs::exists(folder / ".zgroup")) return {2, true};
  return {fs::exists(folder / ".zarray") ? 2 : 0, false};
}

}  // namespace weft::detail::arrays
