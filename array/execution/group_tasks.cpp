#include "array/execution/group_tasks.hpp"

#include <weft/client.hpp>

#include "array/base/block_bytes.hpp"
#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cpu/tile_evaluator.hpp"

namespace weft::detail::arrays {
namespace {

/// Calls `use` with the elements of the loop's box in C order. Unless they lie so in an input, they are computed into
/// `buffer`.
template <class Use>
void with_elements(const ChunkSpec& spec, const std::vector<Block>& blocks, Block& buffer, Use use) {
  const DType dtype = spec.program.steps.back().result;
  const std::int64_t count = element_count(spec.box.shape);
  TileEvaluator evaluator{spec.program};
  bool is_buffered = false;
  for_each_region(spec, blocks, [&](const Region& region) {
    if (is_copy_only(spec.program) && region.shape == Shape{count} && region.leaves[0].strides == Shape{1} &&
        region.result.strides == Shape{1})
      return use(bytes_of(*region.leaves[0].block) + region.leaves[0].first * size_of(dtype));
    if (buffer.dtype() != dtype || buffer.shape()[0] < count) buffer = Block{dtype, {count}};
    evaluator.write(region, writable_bytes_of(buffer));
    is_buffered = true;
  });
  if (is_buffered) use(bytes_of(buffer));
}

/// Merges the inputs' states of the group at `place` in the result into `target`.
void merge_group(const GroupMerge& merge, std::size_t place, const std::vector<Block>& states, char* target) {
  const std::size_t bytes = merge.states_per_group * state_size(merge.reduction);
  bool is_first = true;
  for (std::size_t input = 0; input < states.size(); ++input) {
    const GroupList& groups = merge.input_groups[input];
    const auto found = std::ranges::lower_bound(groups, merge.groups[place]);
    if (found == groups.end() || *found != merge.groups[place]) continue;
    const char* const source = bytes_of(states[input]) + (found - groups.begin()) * bytes;
    if (std::exchange(is_first, false))
      std::memcpy(target, source, bytes);
    else
      merge_into(target, merge.reduction, source, merge.states_per_group);
  }
}

/// A block for `count` states, which are not initialized.
Block room_for_states(Reduction reduction, std::int64_t count) {
  return {DType::int64, {count, state_size(reduction) / sizeof(std::int64_t)}};
}

}  // namespace

Block reduce_groups_of(const GroupSpec& spec, const std::vector<Block>& blocks) {
  const AroundAxis first{spec.loops.at(0).spec.box.shape, spec.axis};
  Block states = empty_states(spec.reduction, spec.group_count * first.outer * first.inner), buffer;
  std::span<const Block> remaining{blocks};
  const std::int32_t* groups = spec.groups.data();
  for (const Loop& loop : spec.loops) {
    const std::int64_t rows = loop.spec.box.shape[spec.axis];
    with_elements(loop.spec, loop.take_blocks(remaining), buffer, [&](const char* elements) {
      reduce_groups(spec.reduction, {elements, loop.spec.program.steps.back().result, first.outer, rows, first.inner,
                                     groups, writable_bytes_of(states)});
    });
    groups += rows;
  }
  return states;
}
WEFT_TASK(reduce_groups_of, "array.groupby");

Block merge_groups(const GroupMerge& merge, const std::vector<Block>& states) {
  Block merged = room_for_states(merge.reduction, std::ssize(merge.groups) * merge.states_per_group);
  char* const first = writable_bytes_of(merged);
  for (std::size_t place = 0; place < merge.groups.size(); ++place)
    merge_group(merge, place, states, first + place * merge.states_per_group * state_size(merge.reduction));
  return merged;
}
WEFT_TASK(merge_groups, "array.groupby_merge");

Block finalize_groups(const GroupMerge& merge, const Finalizer& finalizer, std::int64_t axis,
                      const std::vector<double>& divisors, const std::vector<Block>& states) {
  const AroundAxis shape{finalizer.shape, axis};
  Block result{finalizer.dtype, finalizer.shape}, merged = room_for_states(merge.reduction, merge.states_per_group);
  char *const out = writable_bytes_of(result), *const group = writable_bytes_of(merged);
  const std::size_t state_row = shape.inner * state_size(merge.reduction), row = shape.inner * size_of(finalizer.dtype);
  Finalizer own = finalizer;
  for (std::int64_t place = 0; place < shape.rows; ++place) {
    merge_group(merge, place, states, group);
    own.divisor = divisors[place];
    for (std::int64_t outer = 0; outer < shape.outer; ++outer)
      finalize_states(merge.reduction, group + outer * state_row, shape.inner, own,
                      out + (outer * shape.rows + place) * row);
  }
  return result;
}
WEFT_TASK(finalize_groups, "array.groupby_finalize");

}  // namespace weft::detail::arrays
