#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/detail/codec.hpp>

/// Moves long vectors and strings into an encoded value, and reads them from one, without copying. The encoding is the
/// same.
namespace weft::detail {

template <class T>
inline constexpr bool is_flat_owner = std::is_same_v<T, std::string>;
template <Plain T>
inline constexpr bool is_flat_owner<std::vector<T>> = true;

/// A type whose Serializer can take over the memory of an rvalue, as that of an Eigen matrix does.
template <class T>
concept Takeable = requires(Writer& out, T value) {
  Serializer<T>::weft_take(out, std::move(value));
};

template <class T>
inline constexpr bool has_flat_owners = false;
template <class T>
inline constexpr bool has_flat_owners<std::vector<T>> = is_flat_owner<T> || Takeable<T> || has_flat_owners<T>;

template <class T>
struct Taken final : BufferOwner {
  explicit Taken(T&& source) : owner{std::move(source)} {}
  T owner;
};

/// Like `write`, but takes the memory of an rvalue's long vectors and strings. Those in a struct with a `serialize` are
/// copied, since that may go on using them.
template <class T>
void write_taking(Writer& out, T&& value) {
  // NOLINTBEGIN(bugprone-branch-clone)
  if constexpr (std::is_reference_v<T> || std::is_const_v<T>) {
    detail::write(out, value);
  } else if constexpr (Takeable<T>) {
    out.wrote_opaque = true;
    Serializer<T>::weft_take(out, std::forward<T>(value));
  } else if constexpr (encoding_of<T> == Encoding::flat_sequence && is_flat_owner<T>) {
    const std::size_t size = value.size() * sizeof(typename T::value_type);
    // Spare capacity would stay allocated, uncounted, for as long as the value.
    if (size < Value::block_threshold || value.capacity() > 2 * value.size()) return detail::write(out, value);
    out.count(size);
    auto* taken = new Taken<T>{std::forward<T>(value)};
    out.block(Bytes::owned_by(taken, reinterpret_cast<char*>(taken->owner.data()), size));
  } else if constexpr (encoding_of<T> == Encoding::container && has_flat_owners<T>) {
    out.count(value.size());
    for (auto& element : value) write_taking(out, std::move(element));
  } else if constexpr (encoding_of<T> == Encoding::tuple) {
    std::apply([&](auto&&... parts) { (write_taking(out, std::forward<decltype(parts)>(parts)), ...); },
               std::forward<T>(value));
  } else if constexpr (encoding_of<T> == Encoding::aggregate && is_read_in_place<T>()) {
    Members<T>::visit(value, [&](auto&... members) { (write_taking(out, std::move(members)), ...); });
  } else {
    detail::write(out, value);
  }
  // NOLINTEND(bugprone-branch-clone)
}

/// Writes a whole value, such as scattered data.
template <class T>
void write_value(Writer& out, T&& value) {
  out.consuming = !std::is_lvalue_reference_v<T>;
  if constexpr (ValueCheck<std::remove_cvref_t<T>>::enforce()) {
    detail::unsliced(value);
    write_taking(out, std::forward<T>(value));
  }
}

/// The type into which an argument is read, given the parameter's declared type.
template <class Declared>
struct Holder {
  using type = std::decay_t<Declared>;
};

// The standard has no vector over given memory. libstdc++ leaves a vector's three pointers open to derived classes.
#if defined(__GLIBCXX__) && !defined(_GLIBCXX_DEBUG)

/// A vector whose elements, if they are many, are those of the block that it was read from. It must not be changed.
template <class T>
class VectorView : public std::vector<T> {
 public:
  using IsWeftValue = void;

  VectorView() = default;
  VectorView(VectorView&& other) noexcept { *this = std::move(other); }
  VectorView& operator=(VectorView&& other) noexcept {
    this->swap(other);
    std::swap(block_, other.block_);
    return *this;
  }
  ~VectorView() {
    if (block_.on_heap()) point_at(nullptr, nullptr);
  }

 private:
  friend Access;

  void point_at(T* first, T* last) {
    this->_M_impl._M_start = first;
    this->_M_impl._M_finish = last;
    this->_M_impl._M_end_of_storage = last;
  }
  void decode(Reader& in) {
    const Reader::Flat flat = in.flat(sizeof(T));
    if (flat.block == nullptr) return assign_flat<std::vector<T>>(*this, flat);
    block_ = *flat.block;
    T* first = reinterpret_cast<T*>(block_.data());
    const std::size_t count = block_.size() / sizeof(T);
    point_at(first, first + count);
  }

  Bytes block_;
};

template <Plain T>
requires(encoding_of<std::vector<T>> == Encoding::flat_sequence) struct Holder<const std::vector<T>&> {
  using type = VectorView<T>;
};

#endif

}  // namespace weft::detail
