#pragma once

#include "array/cpu/kernels.hpp"
#include "array/pieces.hpp"

namespace weft::detail::arrays {

/// Runs a program on the processor, all of its steps on one tile before the next. A register holds a tile, and a few
/// of them fit in the first-level cache.
class Tiles {
 public:
  explicit Tiles(const Program& program);

  /// `out` is the start of the whole result.
  void write(const Piece& whole, char* out);
  void fold(const Piece& whole, Fold fold, char* states);

 private:
  static constexpr std::int64_t max_elements = 512;

  struct alignas(64) Register {
    char bytes[max_elements * 8];
  };
  /// Where the elements of a tile lie, from its first. Every tile of a piece has the same, or a beginning of it.
  struct Pattern {
    std::vector<std::int64_t> offsets;
    bool is_dense = false;
  };

  /// Calls `take(values, count, first)` for each tile, where `first` is its place in the result.
  template <class Take>
  void run(const Piece& piece, Take take);
  const void* evaluate(const Piece& piece, const Shape& start, std::size_t count);
  const void* read_leaf(const Step& step, std::uint64_t first, std::size_t count);

  const Program& program_;
  std::vector<Kernel> kernels_;
  std::vector<Register> registers_;
  std::vector<const void*> values_;  ///< Of each register, which for a dense leaf lie in its block.
  std::vector<Pattern> patterns_;    ///< Of each leaf, and last of the result.
  std::vector<const char*> blocks_;  ///< Of each leaf.
};

}  // namespace weft::detail::arrays
