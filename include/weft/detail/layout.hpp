#pragma once

#include <string>
#include <vector>

#include <weft/detail/codec.hpp>

namespace weft::detail {

/// Describes how a function's parameters and result are encoded, as in `(i64, bool?) -> {i64, [f64]}`, so that a
/// checkpoint can tell when they have changed between builds. Names play no part. Checkpoints store this text, so a
/// type's must never change.
class Layout {
 public:
  template <class Result, class... Parameters>
  static std::string of() {
    Layout layout;
    layout.add_list(Types<Parameters...>{}, '(', ", ", ')');
    layout.text_ += " -> ";
    layout.add<Result>();
    return std::move(layout.text_);
  }

  /// What a `serialize` or a Serializer calls.
  template <class... Ts>
  void operator()(const Ts&...) {
    (add_item<Ts>(), ...);
    if (loading_) throw EndOfLoad{};
  }
  template <class T>
  T read() {
    add_item<T>();
    throw EndOfLoad{};
  }

 private:
  struct EndOfLoad {};

  template <class T>
  void add_item(const char* separator = ", ") {
    if (text_.back() != '{' && text_.back() != '(') text_ += separator;
    add<std::remove_cv_t<T>>();
  }

  template <class... Ts>
  void add_list(Types<Ts...>, char open, [[maybe_unused]] const char* separator, char close) {
    text_ += open;
    (add_item<Ts>(separator), ...);
    text_ += close;
  }

  template <class T>
  void add_sequence(const std::string& length = {}) {
    text_ += '[' + length;
    add<std::remove_cv_t<T>>();
    text_ += ']';
  }

  // As when one is read, `serialize` is called on a new object, and so is `save`. Without a default constructor, `load`
  // is followed up to its first use of the archive, since what it did next would depend on values that do not exist.
  template <class T>
  void add_fields() {
    const ScopedFlag loading{loading_, encoding_of<T> == Encoding::custom && !DefaultConstructible<T>};
    if constexpr (encoding_of<T> == Encoding::serializable) {
      if constexpr (requires { T{}.serialize(*this); }) std::unique_ptr<T>(new T{})->serialize(*this);
    } else if constexpr (requires { typename Serializer<T>::WeftLayout; }) {
      text_ += Serializer<T>::WeftLayout::name;
      add<typename Serializer<T>::WeftLayout::Contents>();
    } else if constexpr (DefaultConstructible<T>) {
      if constexpr (requires { Serializer<T>::save(*this, T{}); }) Serializer<T>::save(*this, *std::make_unique<T>());
    } else if constexpr (requires { Serializer<T>::load(*this); }) {
      try {
        static_cast<void>(Serializer<T>::load(*this));
      } catch (const EndOfLoad&) {
      }
    }
  }

  template <class T>
  void add_composite() {
    if (std::find(within_.begin(), within_.end(), &type_identity<T>) != within_.end()) {
      text_ += "...";
      return;
    }
    within_.push_back(&type_identity<T>);
    if constexpr (encoding_of<T> == Encoding::aggregate) {
      add_list(Parts<T>{}, '{', ", ", '}');
    } else if constexpr (encoding_of<T> == Encoding::derived) {
      add<KnownBase<T>>();
    } else {
      text_ += '{';
      add_fields<T>();
      text_ += '}';
    }
    within_.pop_back();
  }

  template <class T>
  void add_own() {
    if constexpr (requires(T & value) { value.data(); }) {
      using Element = std::remove_cvref_t<decltype(*std::declval<T&>().data())>;
      if constexpr (Plain<Element>)
        add_sequence<Element>();
      else
        add_sequence<char[sizeof(Element)]>();
    } else {
      text_ += "opaque";
    }
  }

  template <class T>
  void add() {
    constexpr Encoding encoding = encoding_of<T>;
    if constexpr (std::is_void_v<T>) {
      text_ += "void";
    } else if constexpr (encoding == Encoding::boolean) {
      text_ += "bool";
    } else if constexpr (std::is_same_v<T, char>) {
      text_ += "char";
    } else if constexpr (encoding == Encoding::plain && std::is_enum_v<T>) {  // NOLINT(*-branch-clone)
      add<std::underlying_type_t<T>>();
    } else if constexpr (encoding == Encoding::plain) {
      text_ += (std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u') + std::to_string(8 * sizeof(T));
    } else if constexpr (encoding == Encoding::own) {
      add_own<T>();
    } else if constexpr (encoding == Encoding::serializable || encoding == Encoding::custom ||
                         encoding == Encoding::aggregate || encoding == Encoding::derived) {
      add_composite<T>();
    } else if constexpr (encoding == Encoding::protobuf) {
      text_ += "protobuf";
    } else if constexpr (encoding == Encoding::path) {
      add_sequence<char>();
    } else if constexpr (encoding == Encoding::duration) {
      add<typename T::rep>();
      text_ += " * " + std::to_string(T::period::num) + '/' + std::to_string(T::period::den) + " s";
    } else if constexpr (encoding == Encoding::time_point) {
      text_ += "time ";
      add<typename T::duration>();
    } else if constexpr (encoding == Encoding::complex) {
      add<std::pair<typename T::value_type, typename T::value_type>>();
    } else if constexpr (encoding == Encoding::optional || encoding == Encoding::unique_pointer ||
                         encoding == Encoding::shared_pointer) {
      add<std::remove_cvref_t<decltype(*std::declval<T&>())>>();
      text_ += encoding == Encoding::shared_pointer ? '*' : '?';
    } else if constexpr (encoding == Encoding::variant) {
      add_list(Parts<T>{}, '(', " | ", ')');
    } else if constexpr (encoding == Encoding::tuple) {
      add_list(Parts<T>{}, '{', ", ", '}');
    } else if constexpr (std::is_array_v<T>) {
      add_sequence<std::remove_extent_t<T>>(std::to_string(std::extent_v<T>) + " x ");
    } else if constexpr (encoding == Encoding::fixed_sequence) {
      add_sequence<typename T::value_type>(std::to_string(std::tuple_size<T>::value) + " x ");
    } else if constexpr (encoding == Encoding::flat_sequence || encoding == Encoding::container ||
                         encoding == Encoding::adaptor || is_view<T>) {
      add_sequence<typename T::value_type>();
    } else {
      text_ += "{}";
    }
  }

  std::string text_;
  std::vector<const char*> within_;
  bool loading_ = false;
};

}  // namespace weft::detail
