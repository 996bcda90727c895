#include <algorithm>

#include "array/execution/cpu/dispatch.hpp"
#include "array/execution/cpu/kernels.hpp"

#define HWY_TARGET_INCLUDE "array/execution/cpu/reduction.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::arrays::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<double> d;
constexpr std::size_t lanes = hn::MaxLanes(d);
using Vector = hn::Vec<decltype(d)>;

/// Each `add_run` takes a multiple of this many values.
constexpr std::size_t stride = 2 * lanes;
/// The most values that `add_run` takes, which fit in the L1 cache.
constexpr std::size_t max_run = 512;

/// Does `Sum::add` in every lane.
HWY_INLINE void add_lanes(Vector& high, Vector& low, Vector x) {
  const Vector total = hn::Add(high, x);
  const Vector added = hn::Sub(total, high);
  low = hn::Add(low, hn::Add(hn::Sub(high, hn::Sub(total, added)), hn::Sub(x, added)));
  high = total;
}

HWY_INLINE double total_of(Vector x) { return hn::GetLane(hn::SumOfLanes(d, x)); }

HWY_INLINE void add_run(Sum& state, const double* x, std::size_t count) {
  Vector high = hn::Zero(d), low = high, other_high = high, other_low = high;
  for (std::size_t i = 0; i < count; i += stride) {
    add_lanes(high, low, hn::LoadU(d, x + i));
    add_lanes(other_high, other_low, hn::LoadU(d, x + i + lanes));
  }
  add_lanes(high, low, other_high);
  double highs[lanes];
  hn::StoreU(high, d, highs);
  for (const double each : highs) state.add(each);
  state.low += total_of(hn::Add(low, other_low));
}

/// Finds the mean first and the squared distances second. Two passes are cheap, since the values are in the cache.
HWY_INLINE void add_run(Moments& state, const double* x, std::size_t count) {
  Moments run{.count = static_cast<double>(count), .origin = x[0]};
  const Vector origin = hn::Set(d, run.origin);
  Vector even = hn::Zero(d), odd = even;
  for (std::size_t i = 0; i < count; i += stride) {
    even = hn::Add(even, hn::Sub(hn::LoadU(d, x + i), origin));
    odd = hn::Add(odd, hn::Sub(hn::LoadU(d, x + i + lanes), origin));
  }
  run.mean = total_of(hn::Add(even, odd)) / run.count;
  even = odd = hn::Zero(d);
  for (std::size_t i = 0; i < count; i += stride) {
    const Vector first = hn::Sub(hn::Sub(hn::LoadU(d, x + i), origin), hn::Set(d, run.mean));
    const Vector second = hn::Sub(hn::Sub(hn::LoadU(d, x + i + lanes), origin), hn::Set(d, run.mean));
    even = hn::MulAdd(first, first, even);
    odd = hn::MulAdd(second, second, odd);
  }
  run.squares = total_of(hn::Add(even, odd));
  state.merge(run);
}

template <Op op>
HWY_INLINE void add_run(ExactReduction<op, double>& state, const double* x, std::size_t count) {
  Vector best = hn::LoadU(d, x);
  auto has_no_nan = hn::Eq(best, best);
  for (std::size_t i = lanes; i < count; i += lanes) {
    const Vector next = hn::LoadU(d, x + i);
    has_no_nan = hn::And(has_no_nan, hn::Eq(next, next));
    best = op == Op::minimum ? hn::Min(best, next) : hn::Max(best, next);
  }
  double bests[lanes];
  hn::StoreU(best, d, bests);
  for (const double each : bests) state.add(each);
  if (!hn::AllTrue(d, has_no_nan)) state.add(std::nan(""));
}

template <Op op>
HWY_INLINE void add_run(ExactReduction<op, std::int64_t>& state, const std::int64_t* x, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) state.add(x[i]);
}

/// Replaces each NaN with `filler`, and returns how many values are not NaN.
HWY_INLINE double fill_nan(const double* x, std::size_t count, double filler, double* filled) {
  Vector numbers = hn::Zero(d);
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vector next = hn::LoadU(d, x + i);
    const auto is_number = hn::Eq(next, next);
    hn::StoreU(hn::IfThenElse(is_number, next, hn::Set(d, filler)), d, filled + i);
    numbers = hn::Add(numbers, hn::IfThenElseZero(is_number, hn::Set(d, 1)));
  }
  return total_of(numbers);
}

template <class State>
HWY_INLINE void add_run(SkipNan<State>& skipping, const double* x, std::size_t count) {
  HWY_ALIGN double filled[max_run];
  skipping.count += fill_nan(x, count, State::identity(), filled);
  add_run(skipping.state, filled, count);
}

HWY_INLINE void add_run(SkipNan<Moments>& state, const double* x, std::size_t count) {
  const double* const first = std::find_if_not(x, x + count, is_nan<double>);
  if (first == x + count) return;
  Moments run{.origin = *first};
  const Vector origin = hn::Set(d, run.origin);
  Vector total = hn::Zero(d), numbers = total;
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vector next = hn::LoadU(d, x + i);
    total = hn::Add(total, hn::IfThenElseZero(hn::Eq(next, next), hn::Sub(next, origin)));
    numbers = hn::Add(numbers, hn::IfThenElseZero(hn::Eq(next, next), hn::Set(d, 1)));
  }
  run.count = total_of(numbers);
  run.mean = total_of(total) / run.count;
  total = hn::Zero(d);
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vector next = hn::LoadU(d, x + i);
    const Vector distance =
        hn::IfThenElseZero(hn::Eq(next, next), hn::Sub(hn::Sub(next, origin), hn::Set(d, run.mean)));
    total = hn::MulAdd(distance, distance, total);
  }
  run.squares = total_of(total);
  state.merge(run);
}

/// Adds any number of neighbouring values to one state.
template <class State>
HWY_INLINE void add_values(State& target, const typename State::Input* x, std::size_t count) {
  State state = target;
  std::size_t done = 0;
  while (count - done >= 2 * stride) {
    const std::size_t run = std::min(max_run, (count - done) / stride * stride);
    add_run(state, x + done, run);
    done += run;
  }
  for (; done < count; ++done) state.add(x[done]);
  target = state;
}

/// Adds `rows` rows of values, which lie `distance` apart, to one row of states. Each state is loaded and stored once.
template <int rows, class State, class T>
HWY_NOINLINE void add_rows(State* __restrict states, const T* __restrict x, std::size_t distance, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    State state = states[i];
#pragma GCC unroll 4
    for (int row = 0; row < rows; ++row) state.add(x[row * distance + i]);
    states[i] = state;
  }
}

HWY_INLINE Vector load_values(const double* x) { return hn::LoadU(d, x); }
HWY_INLINE Vector load_values(const float* x) {
  return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, decltype(d)>{}, x));
}

/// The compiler's vector code for states of three words is several times slower than this.
template <int rows, class T>
HWY_NOINLINE void add_rows(SkipNan<Sum>* __restrict states, const T* __restrict x, std::size_t distance,
                           std::size_t count) {
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    auto* const words = reinterpret_cast<double*>(states + i);
    Vector high, low, numbers;
    hn::LoadInterleaved3(d, words, high, low, numbers);
    for (int row = 0; row < rows; ++row) {
      const Vector next = load_values(x + row * distance + i);
      add_lanes(high, low, hn::IfThenElseZero(hn::Eq(next, next), next));
      numbers = hn::Add(numbers, hn::IfThenElseZero(hn::Eq(next, next), hn::Set(d, 1)));
    }
    hn::StoreInterleaved3(high, low, numbers, d, words);
  }
  for (; i < count; ++i) {
    for (int row = 0; row < rows; ++row) states[i].add(x[row * distance + i]);
  }
}

template <class State>
void reduce_rows(const ReductionTile& tile, State) {
  for (std::size_t start = 0; start < tile.count; start += tile.row) {
    const auto* const x = static_cast<const typename State::Input*>(tile.values) + start;
    State* const states = static_cast<State*>(tile.states) + tile.offsets[start];
    if (tile.stride == 0) {
      add_values(*states, x, tile.row);
    } else if (tile.stride == 1 && tile.row >= stride) {
      add_rows<1>(states, x, 0, tile.row);
    } else {
      for (std::size_t i = 0; i < tile.row; ++i) states[i * tile.stride].add(x[i]);
    }
  }
}

/// A row with one state is searched for its position only if its extreme, which vectors find, could be the best.
template <Op op, class T>
void reduce_rows(const ReductionTile& tile, ArgExtreme<op, T>) {
  using State = ArgExtreme<op, T>;
  for (std::size_t start = 0; start < tile.count; start += tile.row) {
    const T* const x = static_cast<const T*>(tile.values) + start;
    State* const states = static_cast<State*>(tile.states) + tile.offsets[start];
    if (tile.stride == 0) {
      ExactReduction<op, T> extreme;
      add_values(extreme, x, tile.row);
      if (State::beats(states->best.element, extreme.result)) continue;
    }
    for (std::size_t i = 0; i < tile.row; ++i)
      states[i * tile.stride].add({x[i], tile.first_position + tile.position_offsets[start + i]});
  }
}

void reduce_values(Reduction reduction, const ReductionTile& tile) {
  with_reduction_state(reduction, [&](auto empty) { reduce_rows(tile, empty); });
}

/// Adds `rows` rows of `count` values to one row of states, in strips whose states stay in the L1 cache.
template <class State, class T>
void add_columns(State* states, const T* x, std::size_t rows, std::size_t count) {
  constexpr std::size_t strip = 512;
  // The compiler does not vectorise a chain of comparisons.
  constexpr bool compares =
      !std::is_base_of_v<Moments, State> && !std::is_same_v<State, Sum> && !std::is_same_v<State, SkipNan<Sum>>;
  constexpr int batch = compares ? 1 : 4;
  for (std::size_t first = 0; first < count; first += strip) {
    const std::size_t width = std::min(strip, count - first);
    std::size_t row = 0;
    for (; row + batch <= rows; row += batch) add_rows<batch>(states + first, x + row * count + first, count, width);
    for (; row < rows; ++row) add_rows<1>(states + first, x + row * count + first, count, width);
  }
}

template <class State, class T>
void add_groups(const GroupedValues& block) {
  for (std::int64_t outer = 0; outer < block.outer; ++outer) {
    for (std::int64_t row = 0, stop = 0; row < block.rows; row = stop) {
      while (stop < block.rows && block.groups[stop] == block.groups[row]) ++stop;
      const T* const x = static_cast<const T*>(block.values) + (outer * block.rows + row) * block.inner;
      State* const states = static_cast<State*>(block.states) + (block.groups[row] * block.outer + outer) * block.inner;
      if (block.inner > 1)
        add_columns(states, x, stop - row, block.inner);
      else if constexpr (std::is_same_v<T, typename State::Input>)
        add_values(*states, x, stop - row);
    }
  }
}

void reduce_grouped_values(Reduction reduction, const GroupedValues& block) {
  with_reduction_state(reduction, [&]<class State>(State) {
    if constexpr (std::is_same_v<typename State::Input, double>) {
      if (block.dtype == DType::float32) return add_groups<State, float>(block);
    }
    if constexpr (!is_arg_extreme<State>) add_groups<State, typename State::Input>(block);
  });
}

}  // namespace weft::detail::arrays::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::arrays {

void reduce_tile(Reduction reduction, const ReductionTile& tile) { WEFT_DISPATCH(reduce_values)(reduction, tile); }

void reduce_groups(Reduction reduction, const GroupedValues& block) {
  WEFT_DISPATCH(reduce_grouped_values)(reduction, block);
}

}  // namespace weft::detail::arrays
#endif
