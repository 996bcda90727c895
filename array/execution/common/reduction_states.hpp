#pragma once

#include "array/execution/common/chunk_spec.hpp"

/// Operations on the states of a reduction, one state for each element of the result. Between tasks the states are sent
/// as a Block of 8-byte words.
namespace weft::detail::arrays {

[[nodiscard]] std::size_t state_size(Reduction reduction);
[[nodiscard]] Block empty_states(Reduction reduction, std::int64_t count);
void merge_into(Block& states, Reduction reduction, const Block& others);
[[nodiscard]] Block finalize_states(Reduction reduction, const Block& states, const Finalizer& finalizer);

/// The same for `count` states anywhere in memory. The finalizer's shape is ignored.
void merge_into(char* states, Reduction reduction, const char* others, std::int64_t count);
void finalize_states(Reduction reduction, const char* states, std::int64_t count, const Finalizer& finalizer,
                     char* results);

/// The element of the result that a complete state stands for.
template <class State>
[[nodiscard]] auto result_of(const State& state, Reduction, const Finalizer& finalizer) {
  auto value = state.value();
  if constexpr (std::is_floating_point_v<decltype(value)>)
    value = finalizer.takes_sqrt ? std::sqrt(value / finalizer.divisor) : value / finalizer.divisor;
  return value;
}

template <class State>
[[nodiscard]] double result_of(const SkipNan<State>& state, Reduction reduction, const Finalizer& finalizer) {
  if constexpr (std::is_same_v<State, Sum>) {
    return reduction == Reduction::nan_mean ? state.value() / state.count : state.value();
  } else if constexpr (std::is_same_v<State, Moments>) {
    const double freedom = state.count - finalizer.divisor;
    const double variance = freedom > 0 ? state.value() / freedom : NAN;
    return finalizer.takes_sqrt ? std::sqrt(variance) : variance;
  } else {
    return state.count > 0 ? state.value() : NAN;
  }
}

}  // namespace weft::detail::arrays
