#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <weft/detail/codec.hpp>
#include <weft/detail/exception_type.hpp>
#include <weft/detail/function.hpp>
#include <weft/error.hpp>

namespace weft::detail {

/// The standard base that keeps the message of an E, or void.
template <class E>
using MessageBase =
    std::conditional_t<std::is_convertible_v<E*, std::runtime_error*>, std::runtime_error,
                       std::conditional_t<std::is_convertible_v<E*, std::logic_error*>, std::logic_error, void>>;

/// Exception classes rarely have a default constructor, and `serialize` cannot reach their message. So this makes an E
/// in whichever way it allows, and sends the message by itself.
template <class E>
class ExceptionCodec {
 public:
  static bool save(Value& value) {
    try {
      throw;
    } catch (const E& exception) {
      Writer out;
      if constexpr (has_message) write(out, std::string{exception.Base::what()});
      if constexpr (!is_bare) write(out, exception);
      if (!out.futures.empty()) refuse("it holds a future.");
      value = out.finish();
      return true;
    } catch (...) {
      return false;
    }
  }

  static void load(const Value& value, void* optional) {
    std::optional<E>& exception = *static_cast<std::optional<E>*>(optional);
    Reader in{value, {}};
    std::string message;
    if constexpr (has_message) read(in, message);
    if constexpr (is_bare || (encoding_of<E> == Encoding::serializable && !std::is_default_constructible_v<E>)) {
      if constexpr (std::is_default_constructible_v<E>) {
        exception.emplace();
      } else if constexpr (std::is_constructible_v<E, const std::string&>) {
        exception.emplace(message);
      } else {
        static_assert(sizeof(E) == 0,
                      "weft: a type of WEFT_EXCEPTION needs a default constructor, a constructor from its message, or "
                      "a weft::Serializer.");
      }
      if constexpr (!is_bare) read(in, *exception);
    } else {
      exception.emplace(read_new<E>(in));
    }
    // The constructor may have made another message.
    if constexpr (has_message) static_cast<Base&>(*exception) = Base{message};
  }

 private:
  static constexpr bool has_message = !std::is_void_v<MessageBase<E>>;
  using Base = std::conditional_t<has_message, MessageBase<E>, std::exception>;
  /// Whether the exception type adds no member to a standard exception.
  static constexpr bool is_bare = std::is_base_of_v<Base, E> && sizeof(E) == sizeof(Base);
};

}  // namespace weft::detail

/// Registers an exception type, at namespace scope, so that `TaskFailed::as<E>()` gives its members back. They are sent
/// as those of any value are. The message of a `std::runtime_error` or `std::logic_error` is kept too.
///
///     struct ParseError : std::runtime_error {
///       using std::runtime_error::runtime_error;
///       int line = 0;
///       template <class A> void serialize(A& a) { a(line); }
///     };
///     WEFT_EXCEPTION(ParseError);
#define WEFT_EXCEPTION(...)                                                                   \
  [[maybe_unused]] static const bool WEFT_DETAIL_JOIN(weft_exception_, __COUNTER__) =         \
      ::weft::detail::register_exception({&typeid(__VA_ARGS__), __FILE__,                     \
                                          &::weft::detail::ExceptionCodec<__VA_ARGS__>::save, \
                                          &::weft::detail::ExceptionCodec<__VA_ARGS__>::load})
