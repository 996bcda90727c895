#pragma once

#include <Eigen/Core>

#include <cstdint>
#include <cstring>

#include <weft/weft.hpp>

/// Makes values of Eigen's `Matrix` and `Array` of any size and storage order, of classes that derive from them and add
/// no member, and of `Quaternion` and `Transform`. A task may also take an `Eigen::Ref<const T>`.
///
/// A large matrix moves as a `std::vector` does: it is not copied when a task returns it, when it is moved into
/// `submit` or `scatter`, or when a task takes it as a const reference.
namespace weft {
namespace detail {

template <class M>
M* dense_base(const Eigen::PlainObjectBase<M>*);
/// The `Matrix` or `Array` that `T` is or derives from.
template <class T>
using DenseBase = std::remove_pointer_t<decltype(detail::dense_base(std::declval<T*>()))>;

template <class T>
concept Dense = requires {
  requires adds_no_member<T, DenseBase<T>>() && !Own<T> && !Serializable<T>;
};

template <class M>
concept HasFlatElements = Plain<typename M::Scalar> || Complex<typename M::Scalar>;
template <class M>
concept HasFlatHeapElements = HasFlatElements<M> &&(M::MaxSizeAtCompileTime == Eigen::Dynamic);

template <class T>
inline constexpr Refusal refusal_of_eigen<T, void> = Refusal::eigen_expression;

/// A matrix is its numbers of rows and columns, and then its elements in its own storage order.
template <class M>
class DenseCodec {
 public:
  using Scalar = typename M::Scalar;

  static void write(Writer& out, const M& matrix) {
    write_shape(out, matrix);
    if constexpr (HasFlatElements<M>) {
      out.flat(matrix.data(), byte_size(matrix));
    } else {
      for (Eigen::Index i = 0; i < matrix.size(); ++i) out(matrix.data()[i]);
    }
  }

  static void take(Writer& out, M& matrix) {
    if constexpr (HasFlatHeapElements<M>) {
      if (const std::size_t size = byte_size(matrix); size >= Value::block_threshold) {
        write_shape(out, matrix);
        out.count(size);
        auto* taken = new Taken<M>{std::move(matrix)};
        return out.block(Bytes::owned_by(taken, reinterpret_cast<char*>(taken->owner.data()), size));
      }
    }
    write(out, matrix);
  }

  static void read(Reader& in, M& matrix) {
    if constexpr (HasFlatElements<M>) {
      fill(matrix, resize_for_flat(in, matrix));
    } else {
      const Shape shape = read_shape(in);
      Reader::expect(shape.size <= in.left());
      matrix.resize(shape.rows, shape.columns);
      for (Eigen::Index i = 0; i < matrix.size(); ++i) in(matrix.data()[i]);
    }
  }

  /// Reads up to the elements, and gives the matrix room for them.
  [[nodiscard]] static Reader::Flat resize_for_flat(Reader& in, M& matrix) {
    const Shape shape = read_shape(in);
    const Reader::Flat flat = in.flat(sizeof(Scalar));
    Reader::expect(shape.size == flat.bytes.size() / sizeof(Scalar));
    matrix.resize(shape.rows, shape.columns);
    return flat;
  }

  static void fill(M& matrix, const Reader::Flat& flat) {
    if (flat.block != nullptr) prefer_huge_pages(matrix.data(), flat.bytes.size());
    if (!flat.bytes.empty()) std::memcpy(static_cast<void*>(matrix.data()), flat.bytes.data(), flat.bytes.size());
  }

 private:
  struct Shape {
    Eigen::Index rows = 0;
    Eigen::Index columns = 0;
    std::size_t size = 0;
  };

  static std::size_t byte_size(const M& matrix) { return static_cast<std::size_t>(matrix.size()) * sizeof(Scalar); }

  static void write_shape(Writer& out, const M& matrix) {
    out.count(static_cast<std::uint64_t>(matrix.rows()));
    out.count(static_cast<std::uint64_t>(matrix.cols()));
  }

  static Eigen::Index read_length(Reader& in, int fixed, int most) {
    const auto length = static_cast<Eigen::Index>(in.count());
    Reader::expect(length >= 0 && (fixed == Eigen::Dynamic || length == fixed) &&
                   (most == Eigen::Dynamic || length <= most));
    return length;
  }

  static Shape read_shape(Reader& in) {
    const Eigen::Index rows = read_length(in, M::RowsAtCompileTime, M::MaxRowsAtCompileTime);
    const Eigen::Index columns = read_length(in, M::ColsAtCompileTime, M::MaxColsAtCompileTime);
    Reader::expect(rows == 0 || columns <= std::numeric_limits<Eigen::Index>::max() / rows);
    return {rows, columns, static_cast<std::size_t>(rows * columns)};
  }
};

/// A matrix whose elements, if they are many, are those of the block that it was read from. It must not be changed.
/// Eigen has no Matrix over given memory, so this exchanges the pointer with which the matrix's storage starts. The
/// memory that Eigen allocated is never touched, and so takes no pages.
template <class M>
class MatrixView : public M {
 public:
  using IsWeftValue = void;

  MatrixView() = default;
  MatrixView(MatrixView&& other) noexcept
      : M{std::move(static_cast<M&>(other))}, block_{std::move(other.block_)}, own_{std::exchange(other.own_, {})} {}
  ~MatrixView() {
    if (own_ != nullptr) point_at(own_);
  }

 private:
  friend Access;

  void point_at(const void* elements) { std::memcpy(static_cast<void*>(&this->m_storage), &elements, sizeof elements); }

  void decode(Reader& in) {
    const Reader::Flat flat = DenseCodec<M>::resize_for_flat(in, *this);
    const void* first_word = nullptr;
    std::memcpy(static_cast<void*>(&first_word), static_cast<const void*>(&this->m_storage), sizeof first_word);
    // Eigen's vectorised code relies on the alignment that its own allocations have.
    const bool aligned = reinterpret_cast<std::uintptr_t>(flat.bytes.data()) % std::max(EIGEN_MAX_ALIGN_BYTES, 1) == 0;
    if (flat.block == nullptr || !aligned || first_word != this->data()) return DenseCodec<M>::fill(*this, flat);
    block_ = *flat.block;
    own_ = first_word;
    point_at(block_.data());
  }

  Bytes block_;
  const void* own_ = nullptr;
};

template <class M>
concept Viewable = std::is_same_v<M, DenseBase<M>> && HasFlatHeapElements<M> && requires {
  typename Serializer<M>::WeftLayout;  // The Serializer is weft's, and not one that the user wrote.
};
template <Viewable M>
struct Holder<const M&> {
  using type = MatrixView<M>;
};

template <class M, int options, class Stride>
struct ViewOwner<Eigen::Ref<const M, options, Stride>> {
  using type = M;
};

}  // namespace detail

template <detail::Dense T>
struct Serializer<T> {
  using Matrix = detail::DenseBase<T>;

  // Internal: not part of the API.
  struct WeftLayout {
    static constexpr const char* name = Matrix::IsRowMajor ? "matrix by rows " : "matrix by columns ";
    using Contents = std::vector<typename Matrix::Scalar>;
  };
  static void weft_take(detail::Writer& out, T&& matrix) { detail::DenseCodec<Matrix>::take(out, matrix); }

  static void save(detail::Writer& out, const T& matrix) { detail::DenseCodec<Matrix>::write(out, matrix); }
  static T load(detail::Reader& in) {
    T matrix;
    detail::DenseCodec<Matrix>::read(in, matrix);
    return matrix;
  }
};

template <class Scalar, int options>
struct Serializer<Eigen::Quaternion<Scalar, options>> {
  static void save(auto& archive, const Eigen::Quaternion<Scalar, options>& value) { archive(value.coeffs()); }
  static Eigen::Quaternion<Scalar, options> load(auto& archive) {
    Eigen::Quaternion<Scalar, options> value;
    archive(value.coeffs());
    return value;
  }
};

template <class Scalar, int dimension, int mode, int options>
struct Serializer<Eigen::Transform<Scalar, dimension, mode, options>> {
  using Transform = Eigen::Transform<Scalar, dimension, mode, options>;

  static void save(auto& archive, const Transform& value) { archive(value.matrix()); }
  static Transform load(auto& archive) {
    Transform value;
    archive(value.matrix());
    return value;
  }
};

}  // namespace weft
