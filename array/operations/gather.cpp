#include "array/operations/gather.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "array/execution/moves.hpp"

namespace weft::detail::arrays {
namespace {

/// The most input that one task takes, unless a single chunk is larger.
constexpr double max_input_bytes = 64 << 20;

/// Some chunks along the axis, and the positions to take of them once they are joined.
struct Selection {
  std::vector<std::int64_t> chunks{};
  std::vector<std::int64_t> positions{};
};

/// How one chunk along the axis is made. Each selection is a task. If there are several, a last task takes `order` of
/// their joined results.
struct Recipe {
  std::vector<Selection> selections{};
  std::vector<std::int64_t> order{};
};

/// Groups the chunks of `source` that `positions` reach into selections of up to `max_length` elements along the axis.
Recipe recipe_for(std::span<const std::int64_t> positions, const AxisChunks& source, double max_length) {
  /// The selection that a chunk belongs to, and where the chunk starts among that selection's chunks.
  struct Place {
    std::size_t selection = 0;
    std::int64_t start = 0;
  };
  std::map<std::int64_t, Place> places;
  for (const std::int64_t position : positions) places.try_emplace(source.chunk_at(position));
  Recipe recipe;
  std::int64_t length = 0;
  for (auto& [chunk, place] : places) {
    if (recipe.selections.empty() || static_cast<double>(length + source.length(chunk)) > max_length) {
      recipe.selections.emplace_back();
      length = 0;
    }
    recipe.selections.back().chunks.push_back(chunk);
    place = {recipe.selections.size() - 1, length};
    length += source.length(chunk);
  }
  std::vector<std::vector<std::size_t>> destinations(recipe.selections.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const std::int64_t chunk = source.chunk_at(positions[i]);
    const Place& place = places.at(chunk);
    recipe.selections[place.selection].positions.push_back(place.start + positions[i] - source.start(chunk));
    destinations[place.selection].push_back(i);
  }
  if (recipe.selections.size() == 1) return recipe;
  recipe.order.resize(positions.size());
  std::int64_t next = 0;
  for (const std::vector<std::size_t>& of_selection : destinations) {
    for (const std::size_t destination : of_selection) recipe.order[destination] = next++;
  }
  return recipe;
}

class Gather final : public ChunkOperation {
 public:
  Gather(std::size_t axis, std::vector<Recipe> recipes) : axis_{axis}, recipes_{std::move(recipes)} {}

  [[nodiscard]] TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const Recipe& recipe = recipes_[index[axis_]];
    Shape shape = box_of(node.grid, index).shape, input_index = index;
    const auto add_task = [&](std::vector<TaskId> inputs, const std::vector<std::int64_t>& positions) {
      shape[axis_] = std::ssize(positions);
      return planner.add({.inputs = std::move(inputs), .result_bytes = bytes_in(shape, node.dtype)},
                         [axis = axis_, &positions](const Client& client, const std::vector<Future<Block>>& blocks) {
                           return client.submit(gather_blocks, blocks, axis, positions);
                         });
    };
    std::vector<TaskId> parts;
    for (const Selection& selection : recipe.selections) {
      std::vector<TaskId> chunks;
      for (const std::int64_t chunk : selection.chunks) {
        input_index[axis_] = chunk;
        chunks.push_back(planner.chunk(*node.inputs[0], input_index));
      }
      parts.push_back(add_task(std::move(chunks), selection.positions));
    }
    return parts.size() == 1 ? parts[0] : add_task(std::move(parts), recipe.order);
  }

 private:
  std::size_t axis_;
  std::vector<Recipe> recipes_;  ///< One for each chunk along the axis.
};

}  // namespace

array::Array gathered(const NodePtr& input, const std::vector<std::int64_t>& positions, std::size_t axis, Grid grid) {
  const AxisChunks &source = input->grid[axis], &chunks = grid[axis];
  const double bytes_per_position =
      largest_chunk(input->grid) / static_cast<double>(source.longest()) * static_cast<double>(size_of(input->dtype));
  std::vector<Recipe> recipes;
  recipes.reserve(chunks.count());
  for (std::int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
    recipes.push_back(recipe_for(std::span{positions}.subspan(chunks.start(chunk), chunks.length(chunk)), source,
                                 max_input_bytes / bytes_per_position));
  }
  return make_array(std::make_shared<Gather>(axis, std::move(recipes)), input->dtype, std::move(grid), {input});
}

}  // namespace weft::detail::arrays
