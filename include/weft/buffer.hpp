#pragma once

#include <limits>
#include <new>

#include <weft/detail/codec.hpp>

namespace weft {

/// A large flat value. It is not zeroed, and is not copied when a task returns it, when it is moved into `submit` or
/// `scatter`, when a task takes it as `const Buffer<T>&`, or when a client gets it. A task that takes it by value, or
/// gets it from a future, has a copy of its own to write to. The workers of one node share it in memory.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 16,
                "weft: a Buffer's elements must be trivially copyable and aligned to at most 16 bytes.");

 public:
  using value_type = T;
  using IsWeftValue = void;  // Internal: not part of the API.

  Buffer() = default;
  explicit Buffer(std::size_t count) {  ///< Throws std::bad_alloc. Threads share a Buffer as they do a std::vector.
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) throw std::bad_alloc{};
    bytes_ = detail::Bytes::for_value(count * sizeof(T));
  }
  Buffer(const Buffer& other) : bytes_{copy_of(other.bytes_.view())} {}
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer other) noexcept {
    bytes_ = std::move(other.bytes_);
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return bytes_.size() / sizeof(T); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] const T* data() const { return reinterpret_cast<const T*>(bytes_.data()); }
  [[nodiscard]] T* data() { return reinterpret_cast<T*>(bytes_.data()); }

  const T& operator[](std::size_t index) const { return data()[index]; }
  T& operator[](std::size_t index) { return data()[index]; }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] T* end() { return data() + size(); }

 private:
  friend detail::Access;

  static detail::Bytes copy_of(std::string_view source) {
    detail::Bytes bytes = detail::Bytes::for_value(source.size());
    source.copy(bytes.data(), source.size());
    return bytes;
  }
  void encode(detail::Writer& out) const { out.flat(bytes_); }
  void decode(detail::Reader& in) {
    const detail::Reader::Flat flat = in.flat(sizeof(T));
    bytes_ = flat.block != nullptr && in.may_keep(*flat.block) ? *flat.block : copy_of(flat.bytes);
  }

  detail::Bytes bytes_;
};

}  // namespace weft
