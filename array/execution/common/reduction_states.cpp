#include "array/execution/common/reduction_states.hpp"

#include <memory>

#include "array/base/block_bytes.hpp"

namespace weft::detail::arrays {

std::size_t state_size(Reduction reduction) {
  return with_reduction_state(reduction, [](auto state) { return sizeof state; });
}

Block empty_states(Reduction reduction, std::int64_t count) {
  Block states{DType::int64, {count, state_size(reduction) / sizeof(std::int64_t)}};
  with_reduction_state(reduction, [&]<class State>(State empty) {
    std::uninitialized_fill_n(reinterpret_cast<State*>(writable_bytes_of(states)), count, empty);
  });
  return states;
}

void merge_into(char* states, Reduction reduction, const char* others, std::int64_t count) {
  with_reduction_state(reduction, [&]<class State>(State) {
    auto* const own = reinterpret_cast<State*>(states);
    const auto* const other = reinterpret_cast<const State*>(others);
    for (std::int64_t i = 0; i < count; ++i) own[i].merge(other[i]);
  });
}

void merge_into(Block& states, Reduction reduction, const Block& others) {
  merge_into(writable_bytes_of(states), reduction, bytes_of(others), states.shape()[0]);
}

void finalize_states(Reduction reduction, const char* states, std::int64_t count, const Finalizer& finalizer,
                     char* results) {
  with_reduction_state(reduction, [&]<class State>(State) {
    with_type(finalizer.dtype, [&]<class T>(T) {
      const auto* const in = reinterpret_cast<const State*>(states);
      auto* const out = reinterpret_cast<T*>(results);
      for (std::int64_t i = 0; i < count; ++i) out[i] = converted<T>(result_of(in[i], reduction, finalizer));
    });
  });
}

Block finalize_states(Reduction reduction, const Block& states, const Finalizer& finalizer) {
  Block result{finalizer.dtype, finalizer.shape};
  finalize_states(reduction, bytes_of(states), element_count(finalizer.shape), finalizer, writable_bytes_of(result));
  return result;
}

}  // namespace weft::detail::arrays
