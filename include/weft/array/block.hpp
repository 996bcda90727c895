#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <vector>

#include <weft/array/dtype.hpp>
#include <weft/detail/codec.hpp>

namespace weft::detail::arrays {

struct DeviceElements;
struct ArrayAccess;

/// Any integer, so that a braced list may mix `int` and `std::size_t`.
struct Integer {
  template <std::integral T>
  Integer(T number) : value{static_cast<std::int64_t>(number)} {}

  std::int64_t value;
};

}  // namespace weft::detail::arrays

namespace weft::array {

template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, float> || std::same_as<T, double> ||
    (std::signed_integral<T> && (sizeof(T) == 4 || sizeof(T) == 8));

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, bool>    ? DType::boolean
                                  : std::floating_point<T> ? (sizeof(T) == 4 ? DType::float32 : DType::float64)
                                                           : (sizeof(T) == 4 ? DType::int32 : DType::int64);

/// A list of lengths or of axes, as in `{rows, 10}`.
struct Shape : std::vector<std::int64_t> {
  Shape() = default;
  Shape(std::initializer_list<detail::arrays::Integer> numbers) {
    for (const auto& number : numbers) push_back(number.value);
  }
  template <std::integral T>
  Shape(T number) {
    push_back(static_cast<std::int64_t>(number));
  }
  template <std::integral T>
  Shape(const std::vector<T>& numbers) : std::vector<std::int64_t>(numbers.begin(), numbers.end()) {}
};

/// A read-only view of a block's elements, contiguous and in C order. The view keeps the elements alive.
template <Element T>
class Values {
 public:
  using value_type = T;

  [[nodiscard]] std::size_t size() const { return bytes_.size() / sizeof(T); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] const T* data() const { return reinterpret_cast<const T*>(bytes_.data()); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }
  [[nodiscard]] const T& front() const { return *begin(); }
  [[nodiscard]] const T& back() const { return end()[-1]; }
  const T& operator[](std::size_t index) const { return data()[index]; }

  operator std::vector<T>() const { return {begin(), end()}; }
  template <class Range>
  auto operator==(const Range& other) const -> decltype(std::begin(other), true) {
    return std::equal(begin(), end(), std::begin(other), std::end(other));
  }

 private:
  friend class Block;
  explicit Values(detail::Bytes bytes) : bytes_{std::move(bytes)} {}

  detail::Bytes bytes_;
};

/// An array in memory: one chunk of an Array, or the whole of a computed one. It can be a task's argument or result.
/// Copies share their elements until one is written to.
class WEFT_API Block {
 public:
  using IsWeftValue = void;  // Marks the class for weft::detail, and is subject to change like that namespace.

  /// Makes a block without elements.
  Block() = default;
  /// Makes a block whose elements are not initialized.
  Block(DType dtype, Shape shape);
  /// A copy of elements in C order. Throws Error unless they fill the shape.
  ///
  ///     weft::array::Block matrix{std::vector{1.0, 2.0, 3.0, 4.0}, {2, 2}};
  template <class Range, Element T = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>>
  Block(const Range& elements, const Shape& shape) : Block{dtype_of<T>, shape, std::size(elements)} {
    std::copy(std::begin(elements), std::end(elements), data<T>());
  }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const;

  /// These throw Error unless T is the block's type.
  template <Element T>
  [[nodiscard]] Values<T> values() const {
    return Values<T>{for_reading(dtype_of<T>)};
  }
  /// The elements for writing. The pointer may be used until the block is copied or sent.
  template <Element T>
  [[nodiscard]] T* data() {
    return static_cast<T*>(for_writing(dtype_of<T>));
  }
  /// The only element. Throws Error if there is not exactly one.
  template <Element T>
  [[nodiscard]] T item() const {
    expect_one_element();
    return values<T>()[0];
  }

 private:
  friend detail::Access;
  friend detail::arrays::ArrayAccess;

  Block(DType dtype, const Shape& shape, std::size_t count);
  [[nodiscard]] const detail::Bytes& for_reading(DType dtype) const;
  [[nodiscard]] void* for_writing(DType dtype);
  void expect_one_element() const;
  void encode(detail::Writer& out) const;
  void decode(detail::Reader& in);

  DType dtype_ = DType::float64;
  Shape shape_{0};
  detail::Bytes bytes_;
  // Holds the elements in place of `bytes_`, if a GPU made the block.
  std::shared_ptr<detail::arrays::DeviceElements> device_elements_;
};

}  // namespace weft::array
