#include "array/planner.hpp"

#include <weft/error.hpp>

#include "array/cuda/choice.hpp"
#include "array/cuda/execution.hpp"
#include "array/pieces.hpp"
#include "array/segments.hpp"
#include "array/states.hpp"
#include "array/tasks.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

Shape index_of(std::int64_t number, Shape counts) {
  for (std::size_t axis = counts.size(); axis-- > 0;) number /= std::exchange(counts[axis], number % counts[axis]);
  return counts;
}

/// The stretch of the loop that an axis follows. One that follows none gets a single turn.
std::pair<std::int64_t, std::int64_t> stretch(const Along& along, const Box& box) {
  if (along.axis == Along::none) return {0, 1};
  return {box.start[along.axis], box.start[along.axis] + box.shape[along.axis]};
}

std::vector<Segment> grains_along(const Leaf& leaf, std::size_t axis, std::int64_t grain, std::int64_t start,
                                  std::int64_t stop) {
  grain = std::clamp<std::int64_t>(grain, 1, leaf.shape[axis]);
  return segments_along(leaf.view[axis], start, stop, [&](std::int64_t position) {
    return std::pair{position - position % grain, grain};
  });
}

/// Leaves of each segment only what the loop reaches.
Segments trimmed(Segments segments, const View& view, const Box& box) {
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    const Along& along = view[axis];
    std::int64_t start = stretch(along, box).first;
    for (Segment& segment : segments[axis]) {
      segment.start = along.start + along.step * (along.step > 0 ? start : segment.stop - 1);
      segment.length = std::abs(along.step) * (segment.stop - 1 - start) + 1;
      start = segment.stop;
    }
  }
  return segments;
}

/// Gives back its whole length to each segment that `trimmed` has left more than two thirds of.
Segments widened(Segments needed, const Segments& whole) {
  for (std::size_t axis = 0; axis < needed.size(); ++axis) {
    for (std::size_t i = 0; i < needed[axis].size(); ++i) {
      if (needed[axis][i].length > whole[axis][i].length / 3 * 2) needed[axis][i] = whole[axis][i];
    }
  }
  return needed;
}

Segments file_segments(const Leaf& leaf, const SourceInfo& file, const Box& box) {
  Segments segments;
  for (std::size_t axis = 0; axis < leaf.view.size(); ++axis) {
    const auto [start, stop] = stretch(leaf.view[axis], box);
    segments.push_back(grains_along(leaf, axis, file.grain[axis], start, stop));
  }
  return trimmed(std::move(segments), leaf.view, box);
}

/// How many of the grid's chunks unpack each grain of the file, on average.
double readers_of_a_grain(const Leaf& leaf, const SourceInfo& file, const Grid& grid) {
  double readers = 1;
  for (std::size_t axis = 0; axis < leaf.view.size(); ++axis) {
    if (leaf.view[axis].axis == Along::none) continue;
    const Cuts& cuts = grid[leaf.view[axis].axis];
    const auto grains = [&](std::int64_t from, std::int64_t to) {
      return static_cast<double>(grains_along(leaf, axis, file.grain[axis], cuts.start(from), cuts.start(to)).size());
    };
    double reads = 0;
    for (std::int64_t chunk = 0; chunk < cuts.count(); ++chunk) reads += grains(chunk, chunk + 1);
    readers *= reads / grains(0, cuts.count());
  }
  return readers;
}

Compiled compile_for_tasks(const Node& node, DType dtype) {
  Compiled compiled = compile(node, dtype);
  if (count_of(node.shape) == 0) return compiled;
  for (std::size_t i = 0; i < compiled.leaves.size(); ++i) {
    Leaf& leaf = compiled.program.leaves[i];
    // Rather than unpack a grain over and over, read the file in its own chunks and share those.
    if (leaf.file && leaf.file->is_packed && compiled.leaves[i] != &node &&
        readers_of_a_grain(leaf, *leaf.file, node.grid) > 4) {
      leaf.kind = Leaf::Kind::blocks;
      leaf.file.reset();
    }
  }
  return compiled;
}

std::int64_t volume_of(const Segments& segments) {
  std::int64_t volume = 1;
  for (const std::vector<Segment>& along : segments) {
    std::int64_t length = 0;
    for (const Segment& segment : along) length += segment.length;
    volume *= length;
  }
  return volume;
}

}  // namespace

Planner::Planner(const Client& client, const std::vector<array::Array>& arrays)
    : uses_cards_{should_use_cards(client)},
      is_durable_{client.options().durable.value_or(false)},
      users_{client},
      on_host_{client.with({.gpus = 0})},
      on_card_{client.with({.gpus = 1})},
      in_passing_{on_host_.with({.durable = false})} {
  std::vector<const Node*> unvisited;
  const auto readers_of = [&](const Node& node) -> Readers& {
    const auto [stage, is_new] = stages_.try_emplace(&node);
    if (is_new) unvisited.push_back(&node);
    return stage->second.readers;
  };
  for (const array::Array& array : arrays) {
    readers_of(*Inside::node(array)).add_one_of_each();
    stages_.at(Inside::node(array).get()).is_result = true;
  }
  while (!unvisited.empty()) {
    const Node& node = *unvisited.back();
    unvisited.pop_back();
    const auto* const how = node.as<Reduced>();
    if (node.as<Mapped>()) {
      for (const NodePtr& input : node.inputs) readers_of(*input).add_one_of_each();
    } else if (how != nullptr || node.is_fusable()) {
      const Node& looped = how != nullptr ? *node.inputs[0] : node;
      const Compiled& compiled = program_of(looped, how != nullptr ? input_of(how->fold) : node.dtype);
      for (std::size_t i = 0; i < compiled.leaves.size() && count_of(looped.shape) != 0; ++i) {
        const Leaf& leaf = compiled.program.leaves[i];
        if (leaf.kind == Leaf::Kind::blocks) readers_of(*compiled.leaves[i]).add_loop(looped.grid, leaf.view);
      }
    }
  }
}

const Compiled& Planner::program_of(const Node& node, DType dtype) {
  const auto [entry, is_new] = programs_.try_emplace({&node, dtype});
  if (is_new) entry->second = compile_for_tasks(node, dtype);
  return entry->second;
}

void Planner::submit(const Node& node, const std::function<void(const Box&, const Future<Block>&)>& take) {
  const Shape counts = counts_of(node.grid);
  Shape index = repeated(counts.size(), 0);
  std::int64_t number = 0;
  do {
    take(box_of(node.grid, index), checked_chunk(node, number++));
  } while (advance(index, counts));
}

bool Planner::is_made_on_gpu(const Node& node) {
  if (!uses_cards_) return false;
  if (const auto* held = node.as<Held>()) return held->is_on_gpu;
  if (!node.is_fusable() || count_of(node.shape) == 0) return false;
  std::optional<bool>& known = stages_.at(&node).is_made_on_gpu;
  if (!known) {
    const Compiled& compiled = program_of(node, node.dtype);
    known = !only_copies(compiled.program) || (!compiled.program.leaves[0].file && is_made_on_gpu(*compiled.leaves[0]));
  }
  return *known;
}

Future<Block> Planner::chunk(const Node& node, std::int64_t number) {
  if (const auto* held = node.as<Held>()) return held->futures[number];
  if (stack_left() < mebibyte && depth_ > 16) {
    throw Error{
        "an array is made in too many stages, each a reduction or map_blocks of the one before, for this "
        "thread's stack. In a long loop, call persist every few hundred turns."};
  }
  Stage& stage = stages_.at(&node);
  if (const auto kept = stage.chunks.find(number); kept != stage.chunks.end()) {
    Future<Block> future = kept->second.future;
    if (--kept->second.reads_left == 0) stage.chunks.erase(kept);
    return future;
  }
  ++depth_;
  Future<Block> future = make_chunk(node, number);
  --depth_;
  const std::int64_t reads = stage.readers.count(box_of(node.grid, index_of(number, counts_of(node.grid))));
  if (reads > 1) stage.chunks.emplace(number, Kept{future, reads - 1});
  return future;
}

Future<Block> Planner::checked_chunk(const Node& node, std::int64_t number) {
  Future<Block> block = chunk(node, number);
  if (const auto* held = node.as<Held>(); held != nullptr ? held->is_checked : !node.as<Mapped>()) return block;
  return in_passing_.submit(check_block, block, node.dtype, box_of(node.grid, index_of(number, counts_of(node.grid))));
}

Future<Block> Planner::make_chunk(const Node& node, std::int64_t number) {
  if (const auto* mapped = node.as<Mapped>()) {
    std::vector<Future<Block>> blocks;
    blocks.reserve(node.inputs.size());
    for (const NodePtr& input : node.inputs) blocks.push_back(checked_chunk(*input, number));
    return mapped->task(users_, blocks);
  }
  const Shape index = index_of(number, counts_of(node.grid));
  if (const auto* how = node.as<Reduced>()) return reduce(node, *how, index);
  if (const auto* given = node.as<Given>())
    return in_passing_.submit(hold_block, cut_block(given->values, box_of(node.grid, index)));
  return fuse(node, node.dtype, {.box = box_of(node.grid, index)});
}

Future<Block> Planner::reduce(const Node& node, const Reduced& how, const Shape& index) {
  const Node& input = *node.inputs[0];
  const Ending ending{node.dtype, box_of(node.grid, index).shape, how.divisor, how.takes_root};
  Shape first, counts;  // Of the input's chunks that go into this one.
  for (std::size_t axis = 0, own = 0; axis < input.grid.size(); ++axis) {
    const bool is_folded = std::ranges::count(how.axes, static_cast<std::int64_t>(axis)) != 0;
    first.push_back(is_folded ? 0 : index[own]);
    counts.push_back(is_folded ? input.grid[axis].count() : 1);
    if (!is_folded || how.keepdims) ++own;
  }
  const auto fold_chunk = [&](Shape offset, std::optional<Ending> own_ending) {
    for (std::size_t axis = 0; axis < offset.size(); ++axis) offset[axis] += first[axis];
    return fuse(
        input, input_of(how.fold),
        {.box = box_of(input.grid, offset), .fold = how.fold, .reduced = how.axes, .ending = std::move(own_ending)});
  };
  Shape offset = repeated(counts.size(), 0);
  if (count_of(counts) == 1) return fold_chunk(offset, ending);

  // The tree's shape depends on nothing but the chunks, so a result is the same on every run.
  const bool is_large = count_of(ending.shape) > mebibyte / static_cast<std::int64_t>(state_size(how.fold));
  const std::size_t fan_in = is_large ? 4 : 16;
  std::vector<std::vector<Future<Block>>> levels(1);
  do {
    for (std::size_t level = 0; levels[level].size() == fan_in; ++level) {
      if (level + 1 == levels.size()) levels.emplace_back();
      levels[level + 1].push_back(
          on_host_.submit(merge_states, how.fold, std::nullopt, std::exchange(levels[level], {})));
    }
    levels[0].push_back(fold_chunk(offset, std::nullopt));
  } while (advance(offset, counts));
  for (std::size_t level = 0; level + 1 < levels.size(); ++level) {
    levels[level + 1].push_back(levels[level].size() == 1
                                    ? levels[level][0]
                                    : on_host_.submit(merge_states, how.fold, std::nullopt, levels[level]));
  }
  return on_host_.submit(merge_states, how.fold, ending, levels.back());
}

Future<Block> Planner::fuse(const Node& node, DType dtype, Work work) {
  const Compiled& compiled = program_of(node, dtype);
  std::vector<Future<Block>> blocks;
  work.segments.resize(compiled.leaves.size());
  for (std::size_t i = 0; i < compiled.leaves.size() && count_of(work.box.shape) != 0; ++i) {
    const Leaf& leaf = compiled.program.leaves[i];
    if (leaf.file) work.segments[i] = file_segments(leaf, *leaf.file, work.box);
    if (leaf.kind == Leaf::Kind::blocks) add_blocks(*compiled.leaves[i], leaf, work.box, work.segments[i], blocks);
  }
  work.program = compiled.program;
  Client client = client_for(work, suits_card(work) && (work.fold != Fold::none ? uses_cards_ : is_made_on_gpu(node)));
  if (work.fold != Fold::none) return client.submit(reduce_chunk, work, blocks);
  if (is_durable_ && !stages_.at(&node).is_result) client = client.with({.durable = false});
  return client.submit(compute_chunk, work, blocks);
}

Client Planner::client_for(const Work& work, bool uses_card) const {
  const bool is_fold = work.fold != Fold::none;
  const Client& client = uses_card ? on_card_ : on_host_;
  // A copy that is too large for the GPU is made on the host.
  if (uses_card && !is_fold && !only_copies(work.program)) return client;
  // Declared, large results are made only as many at once as fit, and one that cannot fit is an error and not a kill.
  const std::uint64_t count = count_of(result_shape(work));
  const std::uint64_t width = is_fold ? state_size(work.fold) : size_of(work.program.steps.back().result);
  const std::uint64_t bytes = std::min(count, std::uint64_t{1} << 56) * width;
  return bytes < 64 * mebibyte || bytes <= client.options().memory.value_or(0) ? client
                                                                               : client.with({.memory = bytes});
}

void Planner::add_blocks(const Node& stored, const Leaf& leaf, const Box& box, Segments& segments,
                         std::vector<Future<Block>>& blocks) {
  Shape counts;
  for (std::size_t axis = 0; axis < leaf.view.size(); ++axis) {
    const auto [start, stop] = stretch(leaf.view[axis], box);
    segments.push_back(segments_along(leaf.view[axis], start, stop,
                                      [&](std::int64_t position) { return stored.grid[axis].part_at(position); }));
    counts.push_back(static_cast<std::int64_t>(segments.back().size()));
  }
  // A task that needs a little of many chunks, as in a rechunk, has its parts cut out where the chunks lie.
  Segments needed = trimmed(segments, leaf.view, box);
  const std::int64_t spare = mebibyte / static_cast<std::int64_t>(size_of(leaf.dtype));
  const bool cuts = count_of(counts) > 1 && volume_of(segments) > volume_of(needed) / 2 * 3 + spare;
  // On a GPU, copying most of a chunk takes as long as the kernel that reads it, so only small parts are cut out.
  if (uses_cards_) needed = widened(std::move(needed), segments);
  const Client cutter = cuts && is_made_on_gpu(stored) ? in_passing_.with({.gpus = 1}) : in_passing_;

  Shape index = repeated(counts.size(), 0);
  do {
    std::int64_t number = 0;
    Box part;
    bool is_whole = true;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const Segment& whole = segments[axis][index[axis]];
      const Segment& used = needed[axis][index[axis]];
      number = number * stored.grid[axis].count() + stored.grid[axis].chunk_at(whole.start);
      part.start.push_back(used.start - whole.start);
      part.shape.push_back(used.length);
      is_whole &= used.length == whole.length;
    }
    blocks.push_back(cuts && !is_whole ? cutter.submit(cut_block, checked_chunk(stored, number), part)
                                       : chunk(stored, number));
  } while (advance(index, counts));
  if (cuts) segments = std::move(needed);
}

}  // namespace weft::detail::arrays
