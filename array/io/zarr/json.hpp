#pragma once

#include "array/base/shape.hpp"
#include "array/io/zarr/store.hpp"
#include "array/metadata/python_json.hpp"

/// Reads and writes the JSON documents of a Zarr store.
namespace weft::detail::arrays {

/// Returns the file's text, or nothing if there is no such file. Throws Error, naming the file, if it is too large.
[[nodiscard]] std::optional<std::string> read_document(const Store& store, const char* name);
/// Parses a JSON object. Throws Error, naming the document, for any other text.
[[nodiscard]] Json parse_document(std::string_view text, std::string_view name);
[[nodiscard]] std::string document_text(const Json& document);

/// Returns `object[key]`, or null if `object` is not an object or lacks the key.
[[nodiscard]] const Json& member(const Json& object, const char* key);
/// Returns the string, or an empty one if `value` is not a string.
[[nodiscard]] std::string string_in(const Json& value);
/// Returns the number, if `value` is a number, a boolean, or one of the strings "NaN", "Infinity" and "-Infinity".
[[nodiscard]] std::optional<double> number_in(const Json& value);

/// Throws an Error which says that the metadata has `value` as its `field`, and that weft needs `wanted` there.
[[noreturn]] void reject_field(std::string_view field, const Json& value, std::string_view wanted);

/// The name of a Zarr 3 extension, which is written either as a string or as an object with a name and a configuration.
[[nodiscard]] std::string name_in(const Json& extension);
/// Reads a list of integers of at least `min_length`. Throws Error, naming `field`, for any other value.
[[nodiscard]] Shape lengths_in(const Json& list, const char* field, std::int64_t min_length);

}  // namespace weft::detail::arrays
