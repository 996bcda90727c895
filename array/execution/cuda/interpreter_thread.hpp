#pragma once

#include "array/math/philox.hpp"
#include "array/math/reductions.hpp"
#include "array/math/word.hpp"

/// The code of one thread of the interpreter's kernels. Threads do not communicate, so a test can run them one after
/// another on the host. All threads take the same steps of the program.
namespace weft::detail::arrays::interpreter {

inline constexpr int max_axes = 6;
inline constexpr int max_registers = 32;

/// An OperandLayout in GPU memory.
struct Operand {
  void* data = nullptr;
  std::uint64_t first = 0;
  std::int64_t strides[max_axes]{};
  std::uint32_t key = 0;
};

/// The parameter of the kernel that runs a program. The loop is `rows` rows of `length` elements, and `lanes` threads
/// take turns along each row. A reduction has a row for each element of its result, and leaves a state for each lane.
/// Any other program has one row.
struct FusedArguments {
  const Step* steps = nullptr;
  const Operand* leaves = nullptr;
  std::uint32_t step_count = 0;
  std::uint32_t leaf_count = 0;
  Reduction reduction = Reduction::none;
  /// Whether consecutive threads take lanes of one row, or else different rows, so that they read neighbouring
  /// elements.
  bool lanes_are_neighbours = true;
  std::int64_t rows = 1, length = 1, lanes = 1;
  /// The lengths of the axes that number the rows, then of the axes along a row, then ones as padding.
  std::int64_t shape[max_axes]{};
  Operand result{};
};

/// The parameter of the kernel that merges the `lanes` states of each row into `groups` states.
struct MergeArguments {
  const void* from = nullptr;
  void* to = nullptr;
  Reduction reduction = Reduction::none;
  std::int64_t rows = 0, lanes = 0, groups = 0;
};

/// A position in the loop.
struct Index {
  std::int64_t at[max_axes];
};

WEFT_HOST_DEVICE_INLINE Index index_of(std::int64_t number, const FusedArguments& arguments) {
  Index index{};
  for (int axis = max_axes - 1; axis >= 0; --axis) {
    index.at[axis] = number % arguments.shape[axis];
    number /= arguments.shape[axis];
  }
  return index;
}

/// Adds `jump` to `index` digit by digit, which avoids division. A GPU has no instruction for that.
WEFT_HOST_DEVICE_INLINE void advance(Index& index, const Index& jump, const FusedArguments& arguments) {
  bool carries = false;
  for (int axis = max_axes - 1; axis >= 0; --axis) {
    index.at[axis] += jump.at[axis] + (carries ? 1 : 0);
    carries = index.at[axis] >= arguments.shape[axis];
    if (carries) index.at[axis] -= arguments.shape[axis];
  }
}

WEFT_HOST_DEVICE_INLINE std::uint64_t position(const Operand& operand, const Index& index) {
  std::uint64_t sum = operand.first;
  for (int axis = 0; axis < max_axes; ++axis) sum += index.at[axis] * operand.strides[axis];
  return sum;
}

WEFT_HOST_DEVICE_INLINE std::uint64_t calculate(const Step& step, std::uint64_t x, std::uint64_t y) {
  return with_type(step.type, [&](auto zero) {
    using T = decltype(zero);
    if (step.op == Op::cast)
      return with_type(step.result, [&](auto to) { return word_of(converted<decltype(to)>(value_of<T>(x))); });
    std::uint64_t result = 0;
    with_op(step.op, [&](auto tag) {
      constexpr Op op = decltype(tag)::value;
      if constexpr (accepts_type<op, T>) result = word_of(apply<op>(value_of<T>(x), value_of<T>(y)));
    });
    return result;
  });
}

WEFT_HOST_DEVICE_INLINE std::uint64_t evaluate(const FusedArguments& arguments, const Index& index,
                                               std::uint64_t* registers) {
  std::uint64_t result = 0;
  for (std::uint32_t i = 0; i < arguments.step_count; ++i) {
    const Step step = arguments.steps[i];
    if (step.op == Op::constant) {
      result = step.word;
    } else if (step.op == Op::where) {
      result = registers[value_of<BoolByte>(registers[step.x]) != 0 ? step.y : step.z];
    } else if (step.op >= Op::cast) {
      result = calculate(step, registers[step.x], registers[step.y]);
    } else {
      const Operand& leaf = arguments.leaves[step.word];
      const std::uint64_t at = position(leaf, index);
      if (step.op == Op::load)
        result = with_type(step.type, [&](auto zero) { return word_of(static_cast<decltype(zero)*>(leaf.data)[at]); });
      else
        result = step.op == Op::random ? word_of(philox::uniform(at, leaf.key)) : at;
    }
    registers[step.out] = result;
  }
  return result;
}

WEFT_HOST_DEVICE_INLINE void run_lane(const FusedArguments& arguments, std::int64_t row, std::int64_t lane) {
  std::uint64_t registers[max_registers];
  // The state is kept as untyped words, or else the interpreter would be compiled once for each kind of reduction.
  std::uint64_t state[sizeof(Moments) / 8];
  with_reduction_state(arguments.reduction, [&](auto empty) { memcpy(state, &empty, sizeof empty); });
  const DType dtype = arguments.steps[arguments.step_count - 1].result;
  const Index jump = index_of(arguments.lanes, arguments);
  Index index = index_of(row * arguments.length + lane, arguments);
  for (std::int64_t along = lane; along < arguments.length; along += arguments.lanes, advance(index, jump, arguments)) {
    const std::uint64_t word = evaluate(arguments, index, registers);
    if (arguments.reduction == Reduction::none) {
      with_type(dtype, [&](auto zero) {
        static_cast<decltype(zero)*>(arguments.result.data)[position(arguments.result, index)] =
            value_of<decltype(zero)>(word);
      });
    } else {
      with_reduction_state(arguments.reduction, [&](auto own) {
        using State = decltype(own);
        memcpy(static_cast<void*>(&own), state, sizeof own);
        if constexpr (is_arg_extreme<State>) {
          own.add({value_of<decltype(own.best.element)>(word),
                   static_cast<std::int64_t>(position(arguments.leaves[arguments.leaf_count - 1], index))});
        } else {
          own.add(value_of<typename State::Input>(word));
        }
        memcpy(state, &own, sizeof own);
      });
    }
  }
  if (arguments.reduction == Reduction::none) return;
  with_reduction_state(arguments.reduction, [&](auto own) {
    memcpy(static_cast<void*>(&own), state, sizeof own);
    static_cast<decltype(own)*>(arguments.result.data)[row * arguments.lanes + lane] = own;
  });
}

/// Runs the lanes that fall to thread number `thread` of `threads`.
WEFT_HOST_DEVICE_INLINE void run_thread(const FusedArguments& arguments, std::int64_t thread, std::int64_t threads) {
  for (std::int64_t i = thread; i < arguments.rows * arguments.lanes; i += threads) {
    run_lane(arguments, arguments.lanes_are_neighbours ? i / arguments.lanes : i % arguments.rows,
             arguments.lanes_are_neighbours ? i % arguments.lanes : i / arguments.rows);
  }
}

WEFT_HOST_DEVICE_INLINE void merge_thread(const MergeArguments& arguments, std::int64_t thread, std::int64_t threads) {
  with_reduction_state(arguments.reduction, [&](auto empty) {
    using State = decltype(empty);
    for (std::int64_t i = thread; i < arguments.rows * arguments.groups; i += threads) {
      const State* const row = static_cast<const State*>(arguments.from) + i / arguments.groups * arguments.lanes;
      State merged;
      for (std::int64_t lane = i % arguments.groups; lane < arguments.lanes; lane += arguments.groups)
        merged.merge(row[lane]);
      static_cast<State*>(arguments.to)[i] = merged;
    }
  });
}

}  // namespace weft::detail::arrays::interpreter
