#pragma once

#include "array/execution/cuda/device/arguments.hpp"
#include "array/math/word.hpp"

/// How a kernel finds, reads and writes its operands. Values lie in 64-bit words until the generated code gives them
/// their types. Every index into an array of words is a constant after unrolling, so all of them stay in registers.
namespace weft::detail::arrays::cuda {

using Word = std::uint64_t;

/// Consecutive elements, aligned so that one instruction can load or store them.
template <class T, int width>
struct alignas(width * sizeof(T)) Vector {
  T elements[width];
};

/// A position in the loop, as an offset into each operand.
template <class Kernel>
struct Cursor {
  __device__ __forceinline__ explicit Cursor(const typename Kernel::Parameters& given) : arguments{given} {
#pragma unroll
    for (int i = 0; i <= Kernel::leaf_count; ++i) offsets[i] = arguments.operands[i].first;
  }

  __device__ __forceinline__ void advance(int axis, std::int64_t steps) {
#pragma unroll
    for (int i = 0; i <= Kernel::leaf_count; ++i) offsets[i] += steps * arguments.operands[i].strides[axis];
  }

  /// Advances to the index combination with this number, in C order, of `count` axes from `first` on.
  template <int first, int count>
  __device__ __forceinline__ void advance_to(std::uint64_t number) {
#pragma unroll
    for (int axis = first + count - 1; axis > first; --axis) {
      const std::uint64_t length = arguments.shape[axis];
      advance(axis, number % length);
      number /= length;
    }
    if constexpr (count > 0) advance(first, number);
  }

  const typename Kernel::Parameters& arguments;
  std::uint64_t offsets[Kernel::leaf_count + 1];
};

/// Reads or writes one operand of a kernel. The operands are numbered with the leaves first and the result last.
template <int number, class T, Access how>
struct Operand {
  static constexpr int index = number;
  static constexpr Access access = how;

  template <class Kernel>
  __device__ __forceinline__ static std::int64_t stride(const Cursor<Kernel>& at, int axis) {
    if (axis == Kernel::rank - 1 && (how == Access::vector || how == Access::contiguous)) return 1;
    if (axis == Kernel::rank - 1 && how == Access::broadcast) return 0;
    return at.arguments.operands[number].strides[axis];
  }

  /// The offset of the element that lies `inner` steps along the inner axis from the cursor.
  template <class Kernel>
  __device__ __forceinline__ static std::uint64_t offset(const Cursor<Kernel>& at, int inner) {
    return at.offsets[number] + inner * stride(at, Kernel::rank - 1);
  }

  template <class Kernel>
  __device__ __forceinline__ static T* address(const Cursor<Kernel>& at, std::uint64_t element) {
    return static_cast<T*>(at.arguments.operands[number].data) + element;
  }

  template <class Kernel>
  __device__ __forceinline__ static Word read_at(const Cursor<Kernel>& at, std::uint64_t element) {
    if constexpr (how == Access::position)
      return element;
    else
      return word_of(*address(at, element));
  }

  /// Reads `width` elements that follow each other along the inner axis into this leaf's place in `leaves`.
  template <class Kernel, int width, int count>
  __device__ __forceinline__ static void read(const Cursor<Kernel>& at, int inner, Word (&leaves)[width][count]) {
    if constexpr (how == Access::vector) {
      const Vector<T, width> vector = *reinterpret_cast<const Vector<T, width>*>(address(at, offset(at, inner)));
#pragma unroll
      for (int i = 0; i < width; ++i) leaves[i][number] = word_of(vector.elements[i]);
    } else {
#pragma unroll
      for (int i = 0; i < width; ++i)
        leaves[i][number] = read_at(at, offset(at, inner) + i * stride(at, Kernel::rank - 1));
    }
  }

  template <class Kernel, int width>
  __device__ __forceinline__ static void write(const Cursor<Kernel>& at, int inner, const Vector<T, width>& vector) {
    if constexpr (how == Access::vector) {
      *reinterpret_cast<Vector<T, width>*>(address(at, offset(at, inner))) = vector;
    } else {
#pragma unroll
      for (int i = 0; i < width; ++i) *address(at, offset(at, inner + i)) = vector.elements[i];
    }
  }
};

/// The Operand types of a kernel's leaves.
template <class... Leaves>
struct LeafList {};

/// The values of a kernel's leaves for one element. There is one spare word, since a C++ array cannot be empty.
template <class Kernel>
using LeafValues = Word[Kernel::leaf_count + 1];

template <class Kernel, int width, class... Leaves>
__device__ __forceinline__ void read_leaves(LeafList<Leaves...>, const Cursor<Kernel>& at, int inner,
                                            LeafValues<Kernel> (&values)[width]) {
  (Leaves::read(at, inner, values), ...);
}

}  // namespace weft::detail::arrays::cuda
