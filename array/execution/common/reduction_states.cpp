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

void merge_into(Block& states, Reduction reduction, const Block& others) {
  with_reduction_state(reduction, [&]<class State>(State) {
    auto* const own = reinterpret_cast<State*>(writable_bytes_of(states));
    const auto* const other = reinterpret_cast<const State*>(bytes_of(others));
    for (std::int64_t i = 0, count = states.shape()[0]; i < count; ++i) own[i].merge(other[i]);
  });
}

Block finalize_states(Reduction reduction, const Block& states, const Finalizer& finalizer) {
  Block result{finalizer.dtype, finalizer.shape};
  with_reduction_state(reduction, [&]<class State>(State) {
    with_type(finalizer.dtype, [&]<class T>(T) {
      const auto* const in = reinterpret_cast<const State*>(bytes_of(states));
      auto* const out = reinterpret_cast<T*>(writable_bytes_of(result));
      for (std::size_t i = 0, count = result.size(); i < count; ++i) {
        auto value = in[i].value();
        if constexpr (std::is_floating_point_v<decltype(value)>)
          value = finalizer.takes_sqrt ? std::sqrt(value / finalizer.divisor) : value / finalizer.divisor;
        out[i] = converted<T>(value);
      }
    });
  });
  return result;
}

}  // namespace weft::detail::arrays
