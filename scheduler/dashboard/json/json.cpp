#include "scheduler/dashboard/json/json.hpp"

#include <nlohmann/json.hpp>

namespace weft::detail::dashboard {

std::string to_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

const Json& list_at(const Json& object, const char* field) {
  // The empty value is never destroyed, because threads may read it while the process exits.
  static const Json* const empty = new Json(Json::value_t::array);
  const auto found = object.find(field);
  return found != object.end() && found->is_array() ? *found : *empty;
}

const Json& object_at(const Json& object, const char* field) {
  static const Json* const empty = new Json(Json::value_t::object);
  const auto found = object.find(field);
  return found != object.end() && found->is_object() ? *found : *empty;
}

std::string text_at(const Json& object, const char* field) {
  const auto found = object.find(field);
  if (found == object.end() || found->is_null()) return {};
  return found->is_string() ? found->get<std::string>() : to_text(*found);
}

std::optional<double> number_at(const Json& object, const char* field) {
  const auto found = object.find(field);
  if (found == object.end() || !found->is_number()) return std::nullopt;
  return found->get<double>();
}

std::uint64_t count_at(const Json& object, const char* field) {
  const auto found = object.find(field);
  return found != object.end() && found->is_number() ? found->get<std::uint64_t>() : 0;
}

}  // namespace weft::detail::dashboard
