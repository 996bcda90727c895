#include "array/execution/steps.hpp"

#include <weft/client.hpp>

#include "array/execution/tasks.hpp"

namespace weft::detail::arrays {

Block compute_steps(const std::vector<ChainedLoop>& loops, const std::vector<Block>& blocks) {
  Block result;
  for (const ChainedLoop& loop : loops) {
    std::vector<Block> inputs;
    inputs.reserve(loop.blocks.size());
    for (const std::int64_t number : loop.blocks)
      inputs.push_back(number == ChainedLoop::previous_result ? result : blocks.at(number));
    result = compute_chunk(loop.spec, inputs);
  }
  return result;
}
WEFT_TASK(compute_steps, "array.steps");

}  // namespace weft::detail::arrays
