#pragma once

#include <variant>

#include "array/grid.hpp"
#include "array/inside.hpp"
#include "array/work.hpp"

/// An Array is a graph of these. They never change.
namespace weft::detail::arrays {

// These are fused into whatever uses them.
struct Constant {
  std::uint64_t bytes;
};
struct Counting {};
struct Random {
  std::uint64_t seed;
};
struct Elementwise {
  Op op;
};
struct Viewed {
  View view;  ///< Of the input, from this node's axes.
};

// The chunks of these are tasks' results.
struct Given {
  Block values;
};
struct Held {
  std::vector<Future<Block>> futures;
  bool is_checked;         ///< Their types and shapes are known to be right.
  bool is_on_gpu = false;  ///< GPU tasks made them.
};
struct Mapped {
  BlockTask task;
};
struct Reduced {
  Fold fold;
  Shape axes;
  bool keepdims;
  double divisor = 1;
  bool takes_root = false;
};

using Recipe = std::variant<Constant, Counting, Random, SourceInfo, Elementwise, Viewed, Given, Held, Mapped, Reduced>;

struct Node {
  Node(Recipe how, DType type, Grid chunks, std::vector<NodePtr> operands);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&recipe);
  }
  /// Whether a Program can compute it.
  [[nodiscard]] bool is_fusable() const { return !as<Given>() && !as<Held>() && !as<Mapped>() && !as<Reduced>(); }

  Recipe recipe;
  DType dtype;
  Grid grid;
  Shape shape;
  std::vector<NodePtr> inputs;

  bool is_stored = false;         ///< Its users read its chunks, instead of fusing it.
  std::size_t steps = 1;          ///< At most this many are added to a user's program.
  std::size_t steps_counted = 1;  ///< The largest exact count that went into `steps`.
};

/// Throws Error if it has too many elements or chunks.
[[nodiscard]] array::Array make_array(Recipe recipe, DType dtype, Grid grid, std::vector<NodePtr> inputs = {});

/// The view that changes nothing.
[[nodiscard]] View plain_view(const Shape& shape);

}  // namespace weft::detail::arrays
