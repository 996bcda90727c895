#pragma once

#include "array/base/shape.hpp"
#include "array/io/elements.hpp"
#include "array/io/file.hpp"

namespace weft::detail::arrays {

/// How the elements of an array or of a chunk lie in a run of bytes.
struct StorageLayout {
  Shape shape{};
  Shape order{};  ///< The axes, from the slowest to the fastest.
  std::size_t width = 0;

  /// The stride of each axis, in elements.
  [[nodiscard]] Shape strides() const;
  [[nodiscard]] bool is_c_order() const;
};

/// The `order` of a StorageLayout in C order or in Fortran order.
[[nodiscard]] Shape axis_order(std::size_t axes, bool is_fortran);

/// A reusable buffer. Its contents are lost when it grows.
class ScratchBuffer {
 public:
  [[nodiscard]] std::span<char> reserve(std::size_t size) {
    if (size > bytes_.size()) bytes_ = Bytes::uninitialized(size);
    return {bytes_.data(), size};
  }

 private:
  Bytes bytes_;
};

/// Extracts boxes from stored elements, in memory or in a file, and decodes them to the form that `Source::read`
/// returns.
class BoxReader {
 public:
  BoxReader(StorageLayout layout, ElementDecoding decoding)
      : layout_{std::move(layout)}, decoding_{std::move(decoding)} {}

  void read(const char* elements, const Box& box, char* out);
  /// Reads a box from a file whose elements begin at the offset `start`. Little more than the box is read.
  void read(const Readable& file, std::uint64_t start, const Box& box, char* out);

 private:
  /// The buffer in which the box's elements are gathered before they are decoded to `out`. It is `out` itself if
  /// decoding keeps their width.
  [[nodiscard]] char* undecoded_buffer(std::size_t count, char* out);

  StorageLayout layout_;
  ElementDecoding decoding_;
  ScratchBuffer undecoded_, span_;
};

/// Writes a block to `box` in a file that holds an array of `shape` in C order, from the offset `start` on.
void write_box(const File& file, std::uint64_t start, const Shape& shape, const Box& box, const Block& block);

}  // namespace weft::detail::arrays
