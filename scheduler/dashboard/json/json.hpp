#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace weft::detail::dashboard {

using Json = nlohmann::ordered_json;

/// Serializes `json`. Names and output from users may hold invalid UTF-8, which is replaced by U+FFFD.
[[nodiscard]] std::string to_text(const Json& json);

// These functions return an empty value for a field that is absent or null, since much of the status exists only on
// some clusters.
[[nodiscard]] const Json& list_at(const Json& object, const char* field);
[[nodiscard]] const Json& object_at(const Json& object, const char* field);
[[nodiscard]] std::string text_at(const Json& object, const char* field);
[[nodiscard]] std::optional<double> number_at(const Json& object, const char* field);
[[nodiscard]] std::uint64_t count_at(const Json& object, const char* field);

}  // namespace weft::detail::dashboard
