#include "array/execution/window_tasks.hpp"

#include <weft/client.hpp>

#include "array/base/block_bytes.hpp"
#include "array/execution/common/reduction_states.hpp"
#include "array/execution/common/regions.hpp"
#include "array/execution/tasks.hpp"

namespace weft::detail::arrays {
namespace {

/// Columns are handled in strips of up to this many, whose states stay in the cache.
constexpr std::int64_t max_strip = 256;
/// As the width of a strip, this lets the compiler drop the loops over its columns.
using OneColumn = std::integral_constant<std::int64_t, 1>;

/// Some neighbouring columns, at one index of the axes before the rows.
template <class Width>
struct Strip {
  std::int64_t outer, first;
  Width width;
};

template <class Visit>
void for_each_strip(const AroundAxis& shape, std::int64_t width, Visit visit) {
  for (std::int64_t outer = 0; outer < shape.outer; ++outer) {
    if (outer % 256 == 0) throw_if_stop_requested();
    if (shape.inner == 1) {
      visit(Strip<OneColumn>{outer, 0, {}});
      continue;
    }
    for (std::int64_t first = 0; first < shape.inner; first += width)
      visit(Strip<std::int64_t>{outer, first, std::min(width, shape.inner - first)});
  }
}

/// Sets a strip's states to what the blocks of states have for its columns together.
template <class State, class Width>
[[gnu::always_inline]] inline void load_states(std::span<const State* const> blocks, std::int64_t inner,
                                               const Strip<Width>& strip, State* states) {
  std::fill_n(states, std::int64_t{strip.width}, State{});
  for (const State* block : blocks) {
    for (std::int64_t i = 0; i < strip.width; ++i) states[i].merge(block[strip.outer * inner + strip.first + i]);
  }
}

template <class State>
std::vector<const State*> states_in(std::span<const Block> blocks) {
  std::vector<const State*> states;
  for (const Block& block : blocks) states.push_back(reinterpret_cast<const State*>(bytes_of(block)));
  return states;
}

/// Replaces the elements with their running sums.
template <class State, class T>
void accumulate(Block& block, std::int64_t axis, std::span<const Block> earlier) {
  const AroundAxis shape{block.shape(), axis};
  const std::vector<const State*> carried = states_in<State>(earlier);
  T* const elements = block.data<T>();
  std::vector<State> states(max_strip);
  for_each_strip(shape, max_strip, [&](const auto& strip) {
    State* __restrict const sums = states.data();
    load_states<State>(carried, shape.inner, strip, sums);
    T* __restrict row = elements + strip.outer * shape.rows * shape.inner + strip.first;
    for (std::int64_t done = 0; done < shape.rows; ++done) {
      for (std::int64_t i = 0; i < strip.width; ++i) {
        sums[i].add(row[done * shape.inner + i]);
        row[done * shape.inner + i] = static_cast<T>(sums[i].value());
      }
    }
  });
}

/// The elements of a range of positions along the axis.
struct Rows {
  std::int64_t start, stop;
  Block block;
};

/// Reduces windows by the method of van Herk, Gil and Werman. The windows of a batch of up to one window's length of
/// positions all contain one point. Each is therefore the merge of a state that grows backwards from there, and one
/// that grows forwards. That costs the same for any length, and nothing is ever subtracted from a state.
template <class State, class T>
class WindowReducer {
 public:
  WindowReducer(const Window& window, const Box& box, const std::vector<Rows>& inputs, std::span<const Block> states)
      : window_{window},
        finalizer_{.divisor = static_cast<double>(window.ddof), .takes_sqrt = window.takes_sqrt},
        start_{box.start[window.axis]},
        length_{window.before + window.after + 1},
        shape_{box.shape, window.axis},
        skipped_{states_in<State>(states)} {
    for (const Rows& rows : inputs)
      inputs_.push_back({rows.start, rows.stop, reinterpret_cast<const T*>(bytes_of(rows.block))});
  }

  void run(T* out) {
    constexpr std::int64_t cached_states = std::int64_t{1} << 14;
    const std::int64_t batch = std::min(length_, shape_.rows);
    const std::int64_t width = std::min(shape_.inner, std::clamp<std::int64_t>(cached_states / batch, 16, max_strip));
    backward_.resize(batch * width);
    running_.resize(width);
    for_each_strip(shape_, width, [&](const auto& strip) {
      for (std::int64_t first = 0; first < shape_.rows; first += batch) {
        reduce_batch(strip, start_ + first - window_.before, std::min(batch, shape_.rows - first),
                     out + (strip.outer * shape_.rows + first) * shape_.inner + strip.first);
      }
    });
  }

 private:
  struct Input {
    std::int64_t start, stop;
    const T* elements;
  };

  /// Adds the strip's elements at a position to `states`, unless the position lies beyond the array.
  template <class Width>
  [[gnu::always_inline]] void add_row(const Strip<Width>& strip, std::int64_t position,
                                      State* __restrict states) const {
    for (const Input& input : inputs_) {
      if (position < input.start || position >= input.stop) continue;
      const T* __restrict const row =
          input.elements + (strip.outer * (input.stop - input.start) + position - input.start) * shape_.inner +
          strip.first;
      for (std::int64_t i = 0; i < strip.width; ++i) states[i].add(row[i]);
    }
  }

  /// Reduces the `count` windows that begin at `low` and after it.
  template <class Width>
  void reduce_batch(const Strip<Width>& strip, std::int64_t low, std::int64_t count, T* out) {
    const std::int64_t width = strip.width, high = low + length_;
    State single;  // The state of a single column stays in registers.
    State* __restrict const running = std::is_same_v<Width, OneColumn> ? &single : running_.data();
    State* __restrict const backward = backward_.data();
    std::fill_n(running, width, State{});
    for (std::int64_t row = count - 1; row >= 0; --row) {
      add_row(strip, low + row, running);
      for (std::int64_t i = 0; i < width; ++i) backward[row * width + i] = running[i];
    }
    load_states<State>(skipped_, shape_.inner, strip, running);
    for (const Input& input : inputs_) {
      for (std::int64_t position = std::max(low + count, input.start); position < std::min(high, input.stop);
           ++position)
        add_row(strip, position, running);
    }
    const auto min_count = static_cast<double>(window_.min_count);
    for (std::int64_t row = 0; row < count; ++row) {
      if (row > 0) add_row(strip, high + row - 1, running);
      for (std::int64_t i = 0; i < width; ++i) {
        State state = backward[row * width + i];
        state.merge(running[i]);
        const double value = result_of(state, window_.reduction, finalizer_);
        out[row * shape_.inner + i] = static_cast<T>(state.count < min_count ? NAN : value);
      }
    }
  }

  Window window_;
  Finalizer finalizer_;
  std::int64_t start_, length_;
  AroundAxis shape_;
  std::vector<const State*> skipped_;  ///< The states of the chunks that lie between the inputs.
  std::vector<Input> inputs_;
  std::vector<State> backward_, running_;
};

template <class State>
constexpr bool skips_nan = false;
template <class State>
constexpr bool skips_nan<SkipNan<State>> = true;

}  // namespace

Block cumsum_chunk(const Loop& loop, std::int64_t axis, const std::vector<Block>& blocks) {
  std::span<const Block> states{blocks};
  Block result = compute_chunk(loop.spec, loop.take_blocks(states));
  if (result.dtype() == DType::int64)
    accumulate<ExactReduction<Op::add, std::int64_t>, std::int64_t>(result, axis, states);
  else if (result.dtype() == DType::float32)
    accumulate<Sum, float>(result, axis, states);
  else
    accumulate<Sum, double>(result, axis, states);
  return result;
}
WEFT_TASK(cumsum_chunk, "array.cumsum");

Block rolling_chunk(const Window& window, const Box& box, DType dtype, const std::vector<Loop>& loops,
                    const std::vector<Block>& blocks) {
  std::span<const Block> states{blocks};
  std::vector<Rows> inputs;
  for (const Loop& loop : loops) {
    const std::int64_t start = loop.spec.box.start[window.axis];
    inputs.push_back(
        {start, start + loop.spec.box.shape[window.axis], compute_chunk(loop.spec, loop.take_blocks(states))});
  }
  Block result{dtype, box.shape};
  with_reduction_state(window.reduction, [&]<class State>(State) {
    if constexpr (skips_nan<State>) {
      if (dtype == DType::float32)
        WindowReducer<State, float>{window, box, inputs, states}.run(result.data<float>());
      else
        WindowReducer<State, double>{window, box, inputs, states}.run(result.data<double>());
    }
  });
  return result;
}
WEFT_TASK(rolling_chunk, "array.rolling");

}  // namespace weft::detail::arrays
