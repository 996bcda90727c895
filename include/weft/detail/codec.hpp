#pragma once

#include <algorithm>
#include <limits>
#include <typeinfo>

#include <weft/detail/schema.hpp>

/// How each kind of value is written and read. Every encoding takes at least one byte. Checkpoints store these bytes
/// and are keyed by them, so those of a type must never change.
namespace weft::detail {

template <class T>
void write(Writer& out, const T& value);

/// The container inside a stack, queue or priority_queue.
template <class T>
auto& adapted(T& adaptor) {
  struct Opened : std::remove_const_t<T> {
    static auto& inside(T& value) { return value.*&Opened::c; }
  };
  return Opened::inside(adaptor);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
/// Only this kind of cast reaches a private base.
template <class Base, class T>
Base& as_base(T& value) {
  return (Base&)value;
}
#pragma GCC diagnostic pop

/// The library's container inside a class that wraps it or derives from it, or else the object itself. The class's own
/// member functions are bypassed, since they may skip, reorder or change elements.
template <class T>
auto& storage_of(T& value) {
  using Class = std::remove_const_t<T>;
  if constexpr (HasSerializer<Class>) {  // NOLINT(*-branch-clone)
    return value;
  } else if constexpr (!is_known_container<Class>()) {
    auto& [member] = value;
    return member;
  } else if constexpr (StorageFor<KnownBase<Class>, Class>) {
    return as_base<std::conditional_t<std::is_const_v<T>, const KnownBase<Class>, KnownBase<Class>>>(value);
  } else {
    return value;
  }
}

/// Throws Error if the object is of a class derived from `T`.
template <class T>
const T& unsliced(const T& value) {
#ifdef __cpp_rtti
  if constexpr (std::is_polymorphic_v<T>) {
    if (typeid(value) != typeid(T))
      refuse(
          "a pointer or a reference leads to an object of a derived class, which would arrive as its base. Send the "
          "derived class, or a std::variant of the classes.");
  }
#endif
  return value;
}

/// Sets a flag until the end of the scope.
class ScopedFlag {
 public:
  ScopedFlag(bool& flag, bool value) : flag_{flag}, before_{std::exchange(flag, value)} {}
  ScopedFlag(const ScopedFlag&) = delete;
  ScopedFlag& operator=(const ScopedFlag&) = delete;
  ~ScopedFlag() { flag_ = before_; }

 private:
  bool& flag_;
  bool before_;
};

/// A view is written like the string or vector that it is read as.
template <class T>
void write_view(Writer& out, const T& view) {
  using Element = std::remove_cv_t<typename T::value_type>;
  if constexpr (Plain<Element>) {
    out.flat(view.data(), view.size() * sizeof(Element));
  } else {
    out.count(view.size());
    for (const Element& element : view) out(element);
  }
}

template <class T>
void write_shared(Writer& out, const std::shared_ptr<T>& pointer) {
  if (!pointer) return out.count(0);
  if (!out.refer_to({pointer, &type_identity<std::remove_const_t<T>>})) return;
  // The object may have other owners, so its contents are copied and never moved out.
  const ScopedFlag consuming{out.consuming, false};
  detail::write(out, detail::unsliced(*pointer));
}

/// For the kinds that consist of other values, and so may be recursive.
template <class T>
void write_composite(Writer& out, const T& value) {
  out.nesting.enter();
  const std::size_t start = out.position();
  if constexpr (encoding_of<T> == Encoding::custom)
    Serializer<T>::save(out, value);
  else if constexpr (encoding_of<T> == Encoding::serializable)
    const_cast<T&>(value).serialize(out);
  else if constexpr (encoding_of<T> == Encoding::derived)
    detail::write(out, as_base<const KnownBase<T>>(value));
  else
    Members<T>::visit(value, [&](const auto&... members) { (detail::write(out, members), ...); });
  if (out.position() == start) out.byte(0);
  out.nesting.leave();
}

template <class T>
void write(Writer& out, const T& value) {
  constexpr Encoding encoding = encoding_of<T>;
  if constexpr (is_opaque<T>) out.wrote_opaque = true;
  if constexpr (encoding == Encoding::plain) {
    if constexpr (std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64) {
      char bytes[sizeof value]{};  // Equal calls must give equal bytes, and x86 leaves all but ten undefined.
      std::memcpy(bytes, &value, 10);
      out.raw(bytes, sizeof bytes);
    } else {
      out.raw(&value, sizeof value);
    }
  } else if constexpr (encoding == Encoding::boolean) {
    out.byte(value ? 1 : 0);
  } else if constexpr (encoding == Encoding::own) {
    Access::put(out, value);
  } else if constexpr (encoding == Encoding::protobuf) {
    detail::write(out, value.SerializeAsString());
  } else if constexpr (encoding == Encoding::path) {
    detail::write(out, value.native());
  } else if constexpr (encoding == Encoding::duration) {
    detail::write(out, value.count());
  } else if constexpr (encoding == Encoding::time_point) {
    detail::write(out, value.time_since_epoch());
  } else if constexpr (encoding == Encoding::complex) {
    out(value.real(), value.imag());
  } else if constexpr (encoding == Encoding::empty) {
    out.byte(0);
  } else if constexpr (encoding == Encoding::optional || encoding == Encoding::unique_pointer) {
    detail::write(out, static_cast<bool>(value));
    if (value) detail::write(out, detail::unsliced(*value));
  } else if constexpr (encoding == Encoding::shared_pointer) {
    write_shared(out, value);
  } else if constexpr (encoding == Encoding::variant) {
    out.count(value.index());
    std::visit([&](const auto& held) { detail::write(out, held); }, value);
  } else if constexpr (encoding == Encoding::tuple) {
    std::apply([&](const auto&... parts) { (detail::write(out, parts), ...); }, value);
  } else if constexpr (encoding == Encoding::flat_sequence) {
    out.flat(storage_of(value).data(), storage_of(value).size() * sizeof(typename T::value_type));
  } else if constexpr (encoding == Encoding::fixed_sequence) {
    if (std::size(value) == 0) out.byte(0);
    for (const auto& element : value) detail::write(out, element);
  } else if constexpr (encoding == Encoding::container) {
    const auto& elements = storage_of(value);
    out.count(static_cast<std::size_t>(std::distance(elements.begin(), elements.end())));
    for (const auto& element : elements) {
      if constexpr (Map<T>) {
        detail::write<typename T::key_type>(out, element.first);
        detail::write<typename T::mapped_type>(out, element.second);
      } else {
        detail::write<typename T::value_type>(out, element);
      }
    }
  } else if constexpr (encoding == Encoding::adaptor) {
    detail::write(out, adapted(value));
  } else if constexpr (is_view<T>) {
    write_view(out, value);
  } else if constexpr (decltype(check_type<T, false>())::enforce()) {
    write_composite(out, value);
  }
}

template <class T>
void assign_flat(T& value, const Reader::Flat& flat) {
  using Element = typename T::value_type;
  const std::size_t count = flat.bytes.size() / sizeof(Element);
  if (flat.block != nullptr) {
    if constexpr (requires { value.reserve(count); }) {
      value.reserve(count);
      prefer_huge_pages(value.data(), flat.bytes.size());
    }
    // A block is aligned, so it can be assigned from, which does not zero the target first.
    const auto* first = reinterpret_cast<const Element*>(flat.bytes.data());
    value.assign(first, first + count);
  } else {
    value.resize(count);
    if (count != 0) std::memcpy(value.data(), flat.bytes.data(), flat.bytes.size());
  }
}

/// Reads a `T` into its `storage_of`.
template <class T, class Storage>
void read_container(Reader& in, Storage& value) {
  const std::size_t count = in.length();
  value.clear();
  if constexpr (requires { value.reserve(count); }) value.reserve(std::min<std::size_t>(count, 4096));
  for (std::size_t i = 0; i < count; ++i) {
    if constexpr (Map<T>) {
      auto key = read_new<typename T::key_type>(in);
      value.emplace_hint(value.end(), std::move(key), read_new<typename T::mapped_type>(in));
    } else if constexpr (ForwardList<Storage>) {
      value.push_front(read_new<typename T::value_type>(in));
    } else if constexpr (Appendable<Storage>) {
      value.push_back(read_new<typename T::value_type>(in));
    } else {
      value.insert(value.end(), read_new<typename T::value_type>(in));
    }
  }
  if constexpr (ForwardList<Storage>) value.reverse();
  if constexpr (requires {
                  typename Storage::key_type;
                  value.size();
                }) {
    if (static_cast<std::size_t>(value.size()) != count)
      refuse(
          "different keys of a set or a map have arrived as equal. Send every member that their comparison reads and, "
          "where shared pointers form a cycle, put those members before the container.");
  }
}

/// Makes a new `T` with `create(constructor's arguments...)`, which returns a reference to it, and reads it. That moves
/// the object only if it has to be constructed from its parts.
template <class T, class Create>
void read_created(Reader& in, Create create) {
  if constexpr (starts_as_default<T>())
    detail::read(in, const_cast<T&>(create()));
  else
    create(read_new<T>(in));
}

template <std::size_t index = 0, class T>
void read_variant(Reader& in, T& value, std::uint64_t held) {
  if constexpr (index == std::variant_size_v<T>) {
    Reader::expect(false);
  } else if (held != index) {
    read_variant<index + 1>(in, value, held);
  } else {
    read_created<std::remove_const_t<std::variant_alternative_t<index, T>>>(
        in, [&]<class... As>(As && ... from) -> auto& {
          return value.template emplace<index>(std::forward<As>(from)...);
        });
  }
}

template <class T, std::size_t index = 0>
[[nodiscard]] T new_variant(Reader& in, std::uint64_t held) {
  if constexpr (index + 1 < std::variant_size_v<T>) {
    if (held != index) return new_variant<T, index + 1>(in, held);
  }
  Reader::expect(held == index);
  return T(std::in_place_index<index>, read_new<std::remove_const_t<std::variant_alternative_t<index, T>>>(in));
}

template <class T>
void read_unique(Reader& in, std::unique_ptr<T>& pointer) {
  if (!in.flag()) return pointer.reset();
  // What a const pointer leads to can still be changed.
  const ScopedFlag read_only{in.read_only, in.read_only && std::is_const_v<T>};
  using Object = std::remove_const_t<T>;
  read_created<Object>(
      in, [&]<class... As>(As && ... from) -> auto& {
        return *(pointer = std::make_unique<Object>(std::forward<As>(from)...));
      });
}

template <class T>
void read_shared(Reader& in, std::shared_ptr<T>& pointer) {
  using Object = std::remove_const_t<T>;
  const std::uint64_t tag = in.count();
  if (tag == 0) return pointer.reset();
  if (tag == 1) {
    // Another pointer, which need not be const, may lead to the same object.
    const ScopedFlag read_only{in.read_only, false};
    const std::size_t number = in.shared_objects.size();
    in.shared_objects.push_back({nullptr, &type_identity<Object>});
    return read_created<Object>(
        in, [&]<class... As>(As && ... from) -> auto& {
          pointer = std::make_shared<Object>(std::forward<As>(from)...);
          in.shared_objects[number].object = pointer;
          return *pointer;
        });
  }
  Reader::expect(tag - 2 < in.shared_objects.size() && in.shared_objects[tag - 2].type == &type_identity<Object>);
  const std::shared_ptr<const void>& object = in.shared_objects[tag - 2].object;
  if (!object) {
    refuse(
        "shared pointers form a cycle through an object that is constructed from its members. Give its class a default "
        "constructor and no const members, or break the cycle.");
  }
  pointer = std::const_pointer_cast<T>(std::static_pointer_cast<const T>(object));
}

/// The counterpart of `write_composite`.
class CompositeScope {
 public:
  explicit CompositeScope(Reader& in) : in_{in}, left_{in.left()} { in.nesting.enter(); }
  void finish() {
    if (in_.left() == left_) Reader::expect(in_.byte() == 0);
    in_.nesting.leave();
  }

 private:
  Reader& in_;
  std::size_t left_;
};

/// A `mutable` member can be changed through a const reference, so it must not share memory with a stored value.
template <class T>
constexpr bool has_mutable_member() {
  if constexpr (encoding_of<T> == Encoding::aggregate) {
    return []<bool referable, class... Ms>(MemberTypes<referable, Ms...>) { return (!std::is_const_v<Ms> || ...); }
    (decltype(Members<T>::types(std::declval<const T&>())){});
  } else {
    return false;
  }
}

template <class T>
void read_composite(Reader& in, T& value) {
  CompositeScope scope{in};
  const ScopedFlag read_only{in.read_only, in.read_only && !has_mutable_member<T>()};
  if constexpr (encoding_of<T> == Encoding::serializable)
    value.serialize(in);
  else if constexpr (encoding_of<T> == Encoding::derived)
    detail::read(in, as_base<KnownBase<T>>(value));
  else
    Members<T>::visit(value, [&](auto&... members) { (detail::read(in, members), ...); });
  scope.finish();
}

/// Like assignment, but it also works for a type with const members. If the move throws, no object would be left.
template <class T>
void reconstruct(T& value, T&& from) noexcept {  // NOLINT(cppcoreguidelines-missing-std-forward)
  std::destroy_at(std::addressof(value));
  std::construct_at(std::addressof(value), std::forward<T>(from));
}

template <class T>
void read_in_place(Reader& in, T& value) {
  constexpr Encoding encoding = encoding_of<T>;
  if constexpr (encoding == Encoding::own) {
    Access::get(in, value);
  } else if constexpr (encoding == Encoding::protobuf) {
    Reader::expect(value.ParseFromString(read_new<std::string>(in)));
  } else if constexpr (encoding == Encoding::path) {
    value = read_new<std::string>(in);
  } else if constexpr (encoding == Encoding::duration) {
    value = T{read_new<typename T::rep>(in)};
  } else if constexpr (encoding == Encoding::time_point) {
    value = T{read_new<typename T::duration>(in)};
  } else if constexpr (encoding == Encoding::complex) {
    value.real(read_new<typename T::value_type>(in));
    value.imag(read_new<typename T::value_type>(in));
  } else if constexpr (encoding == Encoding::empty) {
    Reader::expect(in.byte() == 0);
  } else if constexpr (encoding == Encoding::optional) {
    if (!in.flag()) return value.reset();
    read_created<std::remove_const_t<typename T::value_type>>(
        in, [&]<class... As>(As && ... from) -> auto& { return value.emplace(std::forward<As>(from)...); });
  } else if constexpr (encoding == Encoding::unique_pointer) {
    read_unique(in, value);
  } else if constexpr (encoding == Encoding::shared_pointer) {
    read_shared(in, value);
  } else if constexpr (encoding == Encoding::variant) {
    read_variant(in, value, in.count());
  } else if constexpr (encoding == Encoding::tuple) {
    std::apply([&](auto&... parts) { (detail::read(in, parts), ...); }, value);
  } else if constexpr (encoding == Encoding::flat_sequence) {
    assign_flat(storage_of(value), in.flat(sizeof(typename T::value_type)));
  } else if constexpr (encoding == Encoding::fixed_sequence) {
    if (std::size(value) == 0) Reader::expect(in.byte() == 0);
    for (auto& element : value) detail::read(in, element);
  } else if constexpr (encoding == Encoding::container) {
    read_container<T>(in, storage_of(value));
  } else if constexpr (encoding == Encoding::adaptor) {
    detail::read(in, adapted(value));
  } else {
    read_composite(in, value);
  }
}

template <class T>
void read(Reader& in, T& value) {
  if constexpr (encoding_of<T> == Encoding::plain) {
    std::memcpy(&value, in.raw(sizeof value).data(), sizeof value);
  } else if constexpr (encoding_of<T> == Encoding::boolean) {
    value = in.flag();
  } else if constexpr (!decltype(check_type<T, false>())::enforce()) {
    return;
  } else if constexpr (is_read_in_place<T>()) {
    read_in_place(in, value);
  } else if constexpr (std::is_move_assignable_v<T>) {
    value = read_new<T>(in);
  } else {
    reconstruct(value, read_new<T>(in));
  }
}

template <class T, class... Ts>
[[nodiscard]] T new_tuple(Reader& in, Types<Ts...>) {
  return T{read_new<std::remove_const_t<Ts>>(in)...};  // Braces evaluate in order.
}

template <class T, std::size_t... I>
[[nodiscard]] T new_array(Reader& in, std::index_sequence<I...>) {
  return T{{(static_cast<void>(I), read_new<std::remove_const_t<typename T::value_type>>(in))...}};
}

template <class T>
T read_new(Reader& in) {
  if constexpr (!decltype(check_type<T, true>())::enforce()) {
    __builtin_unreachable();
  } else if constexpr (starts_as_default<T>()) {
    T value{};
    detail::read(in, value);
    return value;
  } else if constexpr (encoding_of<T> == Encoding::tuple) {
    return new_tuple<T>(in, Parts<T>{});
  } else if constexpr (encoding_of<T> == Encoding::variant) {
    return new_variant<T>(in, in.count());
  } else if constexpr (encoding_of<T> == Encoding::fixed_sequence) {
    return new_array<T>(in, std::make_index_sequence<std::tuple_size_v<T>>{});
  } else if constexpr (encoding_of<T> == Encoding::custom) {
    CompositeScope scope{in};
    const ScopedFlag read_only{in.read_only, false};  // `load` may change what it has read.
    T value = Serializer<T>::load(in);
    scope.finish();
    return value;
  } else {
    CompositeScope scope{in};
    const ScopedFlag read_only{in.read_only, in.read_only && !has_mutable_member<T>()};
    T value = construct_aggregate<T>(in);
    scope.finish();
    return value;
  }
}

template <class... Ts>
void Writer::operator()(const Ts&... values) {
  using Checked = decltype(check_each<false>(Types<std::conditional_t<is_view<Ts>, char, Ts>...>{}));
  if constexpr (Checked::enforce()) (detail::write(*this, values), ...);
}

template <class T>
void note_field(Reader& in) {
  if (in.fields != nullptr) in.fields->push_back({&schema_of<std::remove_cv_t<T>>, in.left(), in.nesting.depth()});
}

template <class... Ts>
void Reader::operator()(Ts&... values) {
  using Checked =
      decltype((check_each<false>(Types<Ts...>{}) & ... & Require<!std::is_const_v<Ts>, Refusal::const_target, Ts>{}));
  if constexpr (Checked::enforce()) ((note_field<Ts>(*this), detail::read(*this, values)), ...);
}

template <class T>
T Reader::read() {
  note_field<T>(*this);
  return read_new<T>(*this);
}

template <class T>
[[nodiscard]] T decode(const Fetched& fetched, bool read_only = false) {
  if constexpr (ValueCheck<T>::enforce()) {
    Reader in{fetched.value, fetched.futures};
    in.read_only = read_only;
    in.last_reader = true;
    T value = read_new<T>(in);
    Reader::expect(in.left() == 0);
    return value;
  } else {
    __builtin_unreachable();
  }
}

}  // namespace weft::detail
