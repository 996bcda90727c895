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

template <class State>
void reduce_rows(const ReductionTile& tile) {
  const std::size_t row = tile.row;
  const std::size_t in_vectors = row < 2 * stride ? 0 : row - row % stride;
  for (std::size_t start = 0; start < tile.count; start += row) {
    const auto* __restrict x = static_cast<const typename State::Input*>(tile.values) + start;
    State* __restrict states = static_cast<State*>(tile.states) + tile.offsets[start];
    if (tile.stride == 0) {
      State state = *states;
      if (in_vectors > 0) add_run(state, x, in_vectors);
      for (std::size_t i = in_vectors; i < row; ++i) state.add(x[i]);
      *states = state;
    } else if (tile.stride == 1) {
      for (std::size_t i = 0; i < row; ++i) states[i].add(x[i]);
    } else {
      for (std::size_t i = 0; i < row; ++i) states[i * tile.stride].add(x[i]);
    }
  }
}

void reduce_values(Reduction reduction, const ReductionTile& tile) {
  with_reduction_state(reduction, []<class State>(State) { return &reduce_rows<State>; })(tile);
}

}  // namespace weft::detail::arrays::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::arrays {

void reduce_tile(Reduction reduction, const ReductionTile& tile) { WEFT_DISPATCH(reduce_values)(reduction, tile); }

}  // namespace weft::detail::arrays
#endif
