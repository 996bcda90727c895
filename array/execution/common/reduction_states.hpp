#pragma once

#include "array/execution/common/chunk_spec.hpp"

/// Operations on the states of a reduction, one state for each element of the result. Between tasks the states are sent
/// as a Block of 8-byte words.
namespace weft::detail::arrays {

[[nodiscard]] std::size_t state_size(Reduction reduction);
[[nodiscard]] Block empty_states(Reduction reduction, std::int64_t count);
void merge_into(Block& states, Reduction reduction, const Block& others);
[[nodiscard]] Block finalize_states(Reduction reduction, const Block& states, const Finalizer& finalizer);

}  // namespace weft::detail::arrays
