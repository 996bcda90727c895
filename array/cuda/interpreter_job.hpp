#pragma once

#include "array/math/folds.hpp"
#include "array/math/philox.hpp"
#include "array/math/word.hpp"

/// The work of one thread of the interpreter's kernels. No thread talks to another, so a host can play them one after
/// another. The fused kernel interprets its program, and so needs no compiler on the node. Its threads all take the
/// same steps.
namespace weft::detail::arrays::interpreter {

inline constexpr int max_axes = 6;
inline constexpr int max_registers = 32;

/// A Walk, in the card's memory.
struct Place {
  void* data = nullptr;
  std::uint64_t first = 0;
  std::int64_t strides[max_axes]{};
  std::uint32_t key = 0;
};

/// The loop is `rows` rows of `length` elements, and `lanes` threads take turns along each. A fold has a row for each
/// element of its result, and leaves a state for each lane. Otherwise there is one row.
struct Job {
  const Step* steps = nullptr;
  const Place* leaves = nullptr;
  std::uint32_t step_count = 0;
  Fold fold = Fold::none;
  bool lanes_are_neighbours = true;  ///< Or else rows are, whichever lie side by side in the operands.
  std::int64_t rows = 1, length = 1, lanes = 1;
  std::int64_t shape[max_axes]{};  ///< The axes of the rows, those along a row, and then ones.
  Place result{};
};

/// Merges the `lanes` states of each row into `groups`.
struct Merging {
  const void* from = nullptr;
  void* to = nullptr;
  Fold fold = Fold::none;
  std::int64_t rows = 0, lanes = 0, groups = 0;
};

struct Index {
  std::int64_t at[max_axes];
};

WEFT_ANYWHERE Index index_of(std::int64_t number, const Job& job) {
  Index index{};
  for (int axis = max_axes - 1; axis >= 0; --axis) {
    index.at[axis] = number % job.shape[axis];
    number /= job.shape[axis];
  }
  return index;
}

/// A card has no instruction for division, so indices are added digit by digit.
WEFT_ANYWHERE void move_on(Index& index, const Index& jump, const Job& job) {
  bool carries = false;
  for (int axis = max_axes - 1; axis >= 0; --axis) {
    index.at[axis] += jump.at[axis] + (carries ? 1 : 0);
    carries = index.at[axis] >= job.shape[axis];
    if (carries) index.at[axis] -= job.shape[axis];
  }
}

WEFT_ANYWHERE std::uint64_t position(const Place& place, const Index& index) {
  std::uint64_t sum = place.first;
  for (int axis = 0; axis < max_axes; ++axis) sum += index.at[axis] * place.strides[axis];
  return sum;
}

WEFT_ANYWHERE std::uint64_t calculate(const Step& step, std::uint64_t x, std::uint64_t y) {
  return with_type(step.type, [&](auto zero) {
    using T = decltype(zero);
    if (step.op == Op::cast)
      return with_type(step.result, [&](auto to) { return word_of(converted<decltype(to)>(value_of<T>(x))); });
    std::uint64_t result = 0;
    with_op(step.op, [&](auto tag) {
      constexpr Op op = decltype(tag)::value;
      if constexpr (takes<op, T>) result = word_of(apply<op>(value_of<T>(x), value_of<T>(y)));
    });
    return result;
  });
}

WEFT_ANYWHERE std::uint64_t evaluate(const Job& job, const Index& index, std::uint64_t* registers) {
  std::uint64_t result = 0;
  for (std::uint32_t i = 0; i < job.step_count; ++i) {
    const Step step = job.steps[i];
    if (step.op == Op::constant) {
      result = step.word;
    } else if (step.op == Op::where) {
      result = registers[value_of<Flag>(registers[step.x]) != 0 ? step.y : step.z];
    } else if (step.op >= Op::cast) {
      result = calculate(step, registers[step.x], registers[step.y]);
    } else {
      const Place& leaf = job.leaves[step.word];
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

WEFT_ANYWHERE void run_lane(const Job& job, std::int64_t row, std::int64_t lane) {
  std::uint64_t registers[max_registers];
  // Untyped, or the interpreter would be compiled once for each kind of fold.
  std::uint64_t state[sizeof(Moments) / 8];
  with_fold(job.fold, [&](auto empty) { memcpy(state, &empty, sizeof empty); });
  const DType dtype = job.steps[job.step_count - 1].result;
  const Index jump = index_of(job.lanes, job);
  Index index = index_of(row * job.length + lane, job);
  for (std::int64_t along = lane; along < job.length; along += job.lanes, move_on(index, jump, job)) {
    const std::uint64_t word = evaluate(job, index, registers);
    if (job.fold == Fold::none) {
      with_type(dtype, [&](auto zero) {
        static_cast<decltype(zero)*>(job.result.data)[position(job.result, index)] = value_of<decltype(zero)>(word);
      });
    } else {
      with_fold(job.fold, [&](auto own) {
        memcpy(static_cast<void*>(&own), state, sizeof own);
        own.add(value_of<typename decltype(own)::Input>(word));
        memcpy(state, &own, sizeof own);
      });
    }
  }
  if (job.fold == Fold::none) return;
  with_fold(job.fold, [&](auto own) {
    memcpy(static_cast<void*>(&own), state, sizeof own);
    static_cast<decltype(own)*>(job.result.data)[row * job.lanes + lane] = own;
  });
}

/// The share of thread `thread`, of `threads`.
WEFT_ANYWHERE void run_share(const Job& job, std::int64_t thread, std::int64_t threads) {
  for (std::int64_t i = thread; i < job.rows * job.lanes; i += threads) {
    run_lane(job, job.lanes_are_neighbours ? i / job.lanes : i % job.rows,
             job.lanes_are_neighbours ? i % job.lanes : i / job.rows);
  }
}

WEFT_ANYWHERE void merge_share(const Merging& merging, std::int64_t thread, std::int64_t threads) {
  with_fold(merging.fold, [&](auto empty) {
    using State = decltype(empty);
    for (std::int64_t i = thread; i < merging.rows * merging.groups; i += threads) {
      const State* const row = static_cast<const State*>(merging.from) + i / merging.groups * merging.lanes;
      State merged;
      for (std::int64_t lane = i % merging.groups; lane < merging.lanes; lane += merging.groups)
        merged.merge(row[lane]);
      static_cast<State*>(merging.to)[i] = merged;
    }
  });
}

}  // namespace weft::detail::arrays::interpreter
