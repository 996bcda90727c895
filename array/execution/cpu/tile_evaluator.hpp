#pragma once

#include "array/execution/common/regions.hpp"
#include "array/execution/cpu/kernels.hpp"

namespace weft::detail::arrays {

/// Runs a program on the CPU, with all steps on one tile of elements before the next tile. A register holds one tile,
/// and a few registers fit in the L1 cache.
class TileEvaluator {
 public:
  explicit TileEvaluator(const FusedProgram& program);

  /// Computes a region's elements. `out` points to the start of the task's whole result.
  void write(const Region& whole, char* out);
  /// Adds a region's elements to `states`, which points to the states of the task's whole result.
  void reduce(const Region& whole, Reduction reduction, char* states);

 private:
  /// The number of elements in a full tile.
  static constexpr std::int64_t max_elements = 512;

  struct alignas(64) Register {
    char bytes[max_elements * 8];
  };
  /// The offsets of an operand's elements in a tile, from the tile's first element. All tiles of a region have the same
  /// pattern, or a prefix of it.
  struct Pattern {
    std::vector<std::int64_t> offsets;
    bool is_dense = false;
    std::size_t width = 0;        ///< The size of an element.
    bool is_one_element = false;  ///< Whether the whole tile is one element that is broadcast.
  };

  /// Calls `consume(values, count, start)` for each tile, where `start` is the index of the tile's first element.
  /// If `result` is given, `values` may be the tile's place in it.
  template <class Consume>
  void run(const Region& region, char* result, Consume consume);
  /// The last step writes to `last_out` if that is given, and else to its register.
  const void* evaluate(const Region& region, const Shape& start, std::size_t count, void* last_out);
  const void* read_leaf(const Step& step, std::uint64_t first, std::size_t count);

  const FusedProgram& program_;
  std::vector<Kernel> kernels_;
  std::vector<Kernel> fills_;  ///< For each leaf, the kernel that repeats one element.
  std::vector<Register> registers_;
  std::vector<const void*> values_;  ///< Where each register's values are. Those of a dense leaf stay in its block.
  std::vector<Pattern> patterns_;    ///< One for each leaf, and a last one for the result.
  std::vector<const char*> blocks_;  ///< The elements of each leaf's current block.
};

}  // namespace weft::detail::arrays
