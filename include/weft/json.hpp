#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>

#include <weft/weft.hpp>

/// Makes values of `nlohmann::json` and `nlohmann::ordered_json`. Unlike their text, this keeps the type of each
/// number, NaN and infinities, binary data, and strings that are not UTF-8.
namespace weft {

template <class Json>
requires nlohmann::detail::is_basic_json<Json>::value struct Serializer<Json> {
  // Internal: not part of the API.
  struct WeftLayout {
    static constexpr const char* name = "json ";
    using Contents = std::tuple<>;
  };

  static void save(detail::Writer& out, const Json& json) {
    out(json.type());
    switch (json.type()) {
      case Type::object:
        out.count(json.size());
        for (const auto& [key, value] : json.template get_ref<const typename Json::object_t&>()) out(key, value);
        return;
      case Type::array:
        return out(json.template get_ref<const typename Json::array_t&>());
      case Type::string:
        return out(json.template get_ref<const typename Json::string_t&>());
      case Type::boolean:
        return out(json.template get<bool>());
      case Type::number_integer:
        return out(json.template get<typename Json::number_integer_t>());
      case Type::number_unsigned:
        return out(json.template get<typename Json::number_unsigned_t>());
      case Type::number_float:
        return out(json.template get<typename Json::number_float_t>());
      case Type::binary: {
        const auto& binary = json.get_binary();
        return out(static_cast<const BinaryContent&>(binary),
                   binary.has_subtype() ? Subtype{binary.subtype()} : Subtype{});
      }
      case Type::null:
      case Type::discarded:
        return;
    }
  }

  static Json load(detail::Reader& in) {
    const auto type = in.read<Type>();
    switch (type) {
      case Type::object: {
        Json json = Json::object();
        for (std::size_t left = in.length(); left > 0; --left) {
          auto key = in.read<typename Json::object_t::key_type>();
          json.emplace(std::move(key), in.read<Json>());
        }
        return json;
      }
      case Type::array:
        return Json(in.read<typename Json::array_t>());
      case Type::string:
        return Json(in.read<typename Json::string_t>());
      case Type::boolean:
        return Json(in.read<bool>());
      case Type::number_integer:
        return Json(in.read<typename Json::number_integer_t>());
      case Type::number_unsigned:
        return Json(in.read<typename Json::number_unsigned_t>());
      case Type::number_float:
        return Json(in.read<typename Json::number_float_t>());
      case Type::binary: {
        auto content = in.read<BinaryContent>();
        const auto subtype = in.read<Subtype>();
        return subtype ? Json::binary(std::move(content), *subtype) : Json::binary(std::move(content));
      }
      default:
        detail::Reader::expect(type == Type::null || type == Type::discarded);
        return Json(type);
    }
  }

 private:
  using Type = typename Json::value_t;
  using BinaryContent = typename Json::binary_t::container_type;
  using Subtype = std::optional<decltype(std::declval<typename Json::binary_t>().subtype())>;
};

}  // namespace weft
