#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include <weft/detail/signature.hpp>

/// Makes functions known before `main`, and so in every process of a cluster.
namespace weft::detail {

/// A function that can run as a task.
struct Function;

/// The bytes of a pointer to a function or to a member function.
struct Target {
  template <class Pointer>
  [[nodiscard]] static Target of(Pointer pointer) {
    static_assert(sizeof pointer <= sizeof words);
    Target target;
    std::memcpy(target.words, &pointer, sizeof pointer);
    return target;
  }
  template <class Pointer>
  [[nodiscard]] Pointer as() const {
    Pointer pointer = nullptr;
    std::memcpy(&pointer, words, sizeof pointer);
    return pointer;
  }
  bool operator==(const Target&) const = default;

  std::uintptr_t words[2]{};
};

/// Reads the arguments, calls, and writes the result. True if that is a future, which stands for the real one.
using Invoker = bool (*)(const Target& target, Reader& in, Writer& out);
using LayoutMaker = std::string (*)();

/// What WEFT_TASK was given.
struct Registration {
  Target target;
  Invoker invoke = nullptr;  ///< Null for a member function, which needs a Receiver.
  LayoutMaker layout = nullptr;
  SchemaSource schema = nullptr;
  std::string_view member_type{};  ///< The type of the pointer, for a member function.
};
/// `written` is the macro's text, and `chosen` its second argument.
WEFT_API bool register_function(const char* place, const char* written, const Registration& registration,
                                const char* chosen = nullptr) noexcept;

/// Calls member functions of one type on objects of one class, which may be derived from theirs. Each member function
/// that is registered becomes one task for each Receiver of its type.
struct Receiver {
  std::string_view member_type;
  std::string_view object_type;  ///< Empty for the class that declares them.
  Invoker invoke;
  LayoutMaker layout;
  SchemaSource schema;
};
WEFT_API const Receiver* register_receiver(const Receiver& receiver) noexcept;

/// For a lambda or a function object, given the names of its type and of its Signature.
WEFT_API const Function* register_object(std::string_view type, std::string_view signature, Invoker invoke,
                                         LayoutMaker layout, SchemaSource schema) noexcept;

/// These throw an Error that names the function if it is not registered. `type` is that of the pointer.
[[nodiscard]] WEFT_API const Function& find_function(const Target& target, std::string_view type);
[[nodiscard]] WEFT_API const Function& find_member(const Target& target, const Receiver* receiver);

template <class R, class... Ps>
Signature<R, Ps...> signature_of(R (*)(Ps...));

template <class Pointer>
bool invoke_function(const Target& target, Reader& in, Writer& out) {
  return decltype(signature_of(Pointer{}))::call(target.as<Pointer>(), in, out);
}

/// A Registration from a pointer to a function or to a member function, or from the address of such a pointer.
struct Registrant : Registration {
  template <class Pointer>
  explicit Registrant(Pointer pointer) noexcept {
    using Pointee = std::remove_cv_t<std::remove_pointer_t<Pointer>>;
    if constexpr (std::is_member_function_pointer_v<Pointer>) {  // NOLINT(*-branch-clone)
      target = Target::of(pointer);
      member_type = type_name<Pointer>();
    } else if constexpr (requires { signature_of(pointer); }) {
      using S = decltype(signature_of(pointer));
      if constexpr (decltype(S::check())::enforce()) {
        target = Target::of(pointer);
        invoke = &invoke_function<Pointer>;
        layout = &S::template layout<>;
        schema = &S::template schema<>;
      }
    } else if constexpr (std::is_pointer_v<Pointee> || std::is_member_function_pointer_v<Pointee>) {
      *this = Registrant{*pointer};
    } else {
      CheckResult<Refusal::not_registrable, Pointee>::enforce();
    }
  }
};

/// Whether WEFT_TASK's first argument is a name, rather than an expression such as `&f` or a cast.
constexpr bool starts_with_name(std::string_view arguments) {
  if (std::string_view{"&*+(["}.find(arguments.front()) != arguments.npos) return false;
  int depth = 0;
  char last = ' ';
  for (const char next : arguments) {
    if (next == ',' && depth == 0) break;
    if (next == '(' || next == '<') ++depth;
    if (next == ')' || next == '>') --depth;
    if (next != ' ') last = next;
  }
  return last != ')' || arguments.find("::operator") != arguments.npos;
}

/// A member function needs `&` before its name, and an expression must not get one. So WEFT_TASK writes
/// `(Operand<...>::Left) & argument`, which is a cast of `&argument` if `Left` is a type, and a binary operator if not.
template <bool is_name>
struct Operand {
  using Left = Registrant;
};
template <>
struct Operand<false> {
  struct Unchanged {
    template <class Pointer>
    Registrant operator&(Pointer pointer) const noexcept {
      return Registrant{pointer};
    }
  };
  static constexpr Unchanged Left{};
};

}  // namespace weft::detail

#define WEFT_DETAIL_JOIN2(a, b) a##b
#define WEFT_DETAIL_JOIN(a, b) WEFT_DETAIL_JOIN2(a, b)
#define WEFT_DETAIL_TEXT2(x) #x
#define WEFT_DETAIL_TEXT(x) WEFT_DETAIL_TEXT2(x)

/// Registers a function or a member function as a task, at namespace scope: `WEFT_TASK(walk);`,
/// `WEFT_TASK(Model::predict);`, or `WEFT_TASK(walk, "walk.v2");` for a name that survives renaming.
// clang-format off
#define WEFT_TASK(...)                                                                                       \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wold-style-cast\"")                      \
  [[maybe_unused]] static const bool WEFT_DETAIL_JOIN(weft_task_, __COUNTER__) =                             \
      ::weft::detail::register_function(                                                                     \
          __FILE__ ":" WEFT_DETAIL_TEXT(__LINE__), #__VA_ARGS__,                                             \
          (::weft::detail::Operand<::weft::detail::starts_with_name(#__VA_ARGS__)>::Left) & __VA_ARGS__);    \
  _Pragma("GCC diagnostic pop") static_assert(true)
// clang-format on
