#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include <weft/detail/sendable.hpp>

namespace weft {
template <class T>
class Buffer;
template <class T>
class Future;
}  // namespace weft

namespace weft::detail {

template <class T>
void read(Reader& in, T& value);
template <class T>
[[nodiscard]] T read_new(Reader& in);

/// The byte before each argument: whether its value follows, or is the result of one or of several other tasks.
enum class Passed : std::uint8_t { value, input, inputs };

/// Describes the encoding of a type exactly, so that libweft can show a task's arguments without decoding them.
struct Schema {
  enum class Kind : std::uint8_t {
    opaque,  ///< Only the type's own code knows where its encoding ends.
    empty,
    boolean,
    character,
    signed_integer,  ///< Of `size` bytes, like the next two.
    unsigned_integer,
    floating_point,
    duration,  ///< A number of units, each of `size / divisor` seconds.
    future,
    message,   ///< A length, and the bytes of a protobuf message.
    flat,      ///< A length in bytes, and elements of `size` bytes each. A long run is a block.
    sequence,  ///< A count, and that many elements.
    map,       ///< A count, and that many pairs.
    array,     ///< `size` elements.
    record,    ///< One of each part.
    optional,
    shared_pointer,
    variant,
    call,  ///< The parts are a task's parameters. If `size` is 1, a function object comes before them.
  };

  Kind kind = Kind::opaque;
  std::span<const SchemaSource> parts{};
  std::uint64_t size = 0;
  std::uint64_t divisor = 1;
  std::string_view name{};
  void (*decode)(Reader&) = nullptr;  ///< Reads and drops an object of an opaque type, if that is harmless.
};

template <class T>
Schema schema_of();

template <class... Ts>
inline constexpr std::array<SchemaSource, sizeof...(Ts)> schemas{&schema_of<std::remove_cv_t<Ts>>...};

template <class... Ts>
constexpr std::span<const SchemaSource> schemas_of(Types<Ts...>) {
  return schemas<Ts...>;
}

template <class T>
inline constexpr bool is_opaque = encoding_of<T> == Encoding::custom || encoding_of<T> == Encoding::serializable ||
                                  (encoding_of<T> == Encoding::own && !is_instance<T, Future> &&
                                   !is_instance<T, Buffer>);

template <class T>
Schema number_schema() {
  using Kind = Schema::Kind;
  if constexpr (std::is_enum_v<T>)
    return schema_of<std::underlying_type_t<T>>();
  else if constexpr (std::is_same_v<T, char> || std::is_same_v<T, char8_t>)
    return {Kind::character, {}, 1};
  else if constexpr (std::is_floating_point_v<T>)
    return {Kind::floating_point, {}, sizeof(T)};
  else
    return {std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer, {}, sizeof(T)};
}

template <class T>
Schema opaque_schema() {
  Schema schema{.name = type_name<T>()};
  if constexpr (encoding_of<T> == Encoding::custom) {
    // weft's own Serializers write tags and raw bytes, which are no fields to a reader.
    if constexpr (sizeof(T) < Value::block_threshold && !requires { typename Serializer<T>::WeftLayout; })
      schema.decode = [](Reader& in) { static_cast<void>(read_new<T>(in)); };
  } else if constexpr (encoding_of<T> == Encoding::serializable) {
    if constexpr (sizeof(T) < Value::block_threshold && DefaultConstructible<T>) {
      schema.decode = [](Reader& in) {
        T object{};  // It need not be movable.
        detail::read(in, object);
      };
    }
  }
  return schema;
}

template <class T>
Schema schema_of() {
  using Kind = Schema::Kind;
  constexpr Encoding encoding = encoding_of<T>;
  // NOLINTBEGIN(bugprone-branch-clone)
  if constexpr (is_opaque<T> || encoding == Encoding::refused)
    return opaque_schema<T>();
  else if constexpr (encoding == Encoding::plain)
    return number_schema<T>();
  else if constexpr (encoding == Encoding::boolean)
    return {Kind::boolean};
  else if constexpr (encoding == Encoding::empty)
    return {Kind::empty};
  else if constexpr (is_instance<T, Future>)
    return {Kind::future};
  else if constexpr (encoding == Encoding::protobuf)
    return {.kind = Kind::message, .name = type_name<T>()};
  else if constexpr (encoding == Encoding::path)
    return {Kind::flat, schemas<char>, 1};
  else if constexpr (encoding == Encoding::flat_sequence || encoding == Encoding::own)
    return {Kind::flat, schemas<std::conditional_t<Plain<typename T::value_type>, typename T::value_type, Types<>>>,
            sizeof(typename T::value_type)};
  else if constexpr (encoding == Encoding::duration)
    return {Kind::duration, schemas<typename T::rep>, T::period::num, T::period::den};
  else if constexpr (encoding == Encoding::time_point)
    return schema_of<typename T::duration>();
  else if constexpr (encoding == Encoding::complex)
    return {Kind::record, schemas<typename T::value_type, typename T::value_type>};
  else if constexpr (encoding == Encoding::optional || encoding == Encoding::unique_pointer)
    return {Kind::optional, schemas_of(Parts<T>{})};
  else if constexpr (encoding == Encoding::shared_pointer)
    return {Kind::shared_pointer, schemas_of(Parts<T>{})};
  else if constexpr (encoding == Encoding::variant)
    return {Kind::variant, schemas_of(Parts<T>{})};
  else if constexpr (std::is_array_v<T>)
    return {Kind::array, schemas_of(Parts<T>{}), std::extent_v<T>};
  else if constexpr (encoding == Encoding::fixed_sequence)
    return {Kind::array, schemas_of(Parts<T>{}), std::tuple_size<T>::value};
  else if constexpr (encoding == Encoding::container)
    return {Map<T> ? Kind::map : Kind::sequence, schemas_of(Parts<T>{})};
  else if constexpr (encoding == Encoding::adaptor || encoding == Encoding::derived)
    return schemas_of(Parts<T>{}).front()();
  else
    return {Kind::record, schemas_of(Parts<T>{})};
  // NOLINTEND(bugprone-branch-clone)
}

template <bool has_function_object, class... Parts>
Schema schema_of_call() {
  return {Schema::Kind::call, schemas<Parts...>, has_function_object ? 1U : 0U};
}

}  // namespace weft::detail
