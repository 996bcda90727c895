#include "array/plan/rechunk_stages.hpp"

#include <algorithm>
#include <cmath>

namespace weft::detail::arrays {
namespace {

constexpr int max_passes = 3;
/// A task costs about as much as it does to copy this many bytes and spill them.
constexpr double bytes_per_task = 0x1p16;
/// Fewer parts than this are sliced out quickly in any case.
constexpr double min_parts_to_stage = 4096;

/// How the chunks change along one axis. At most one of the two factors is over 1.
struct AxisChange {
  double merged = 1;  ///< How many stored chunks go into a chunk of the loop.
  double split = 1;   ///< How many chunks of the loop read a stored chunk.
};

double mean_length(const AxisChunks& chunks) {
  return static_cast<double>(chunks.start(chunks.count())) / static_cast<double>(chunks.count());
}

/// The number of passes that costs least. `change` has the products over all axes.
int cheapest_passes(AxisChange change, double loop_chunks, double bytes) {
  if (loop_chunks * change.merged < min_parts_to_stage) return 1;
  const auto cost = [&](int passes) {
    double parts = 0;
    for (int pass = 1; pass <= passes; ++pass) {
      const double chunks =
          loop_chunks * std::pow(change.merged / change.split, 1 - static_cast<double>(pass) / passes);
      parts += chunks * std::pow(change.merged, 1.0 / passes);
    }
    return passes * bytes + parts * bytes_per_task;
  };
  int best = 1;
  for (int passes = 2; passes <= max_passes; ++passes) best = cost(passes) < cost(best) ? passes : best;
  return best;
}

/// Chunks of a stored axis of this length, which each cover `group` of `chunks` as `map` places them.
AxisChunks grouped(const AxisChunks& chunks, double group, const AxisMap& map, std::int64_t length) {
  std::vector<std::int64_t> bounds{0, length};
  const auto add_bound = [&](std::int64_t chunk) {
    bounds.push_back(std::clamp<std::int64_t>(map.position(chunks.start(chunk)) + (map.step < 0 ? 1 : 0), 0, length));
  };
  const auto stride = static_cast<std::int64_t>(group + 1e-6);
  for (std::int64_t chunk = 0; chunk < chunks.count(); chunk += stride) add_bound(chunk);
  add_bound(chunks.count());
  std::ranges::sort(bounds);
  return without_empty_chunks(AxisChunks{std::move(bounds)});
}

/// Regular chunks of a stored axis of this length, each as long as `group` of `chunks`.
AxisChunks evenly_grouped(const AxisChunks& chunks, double group, std::int64_t length) {
  const std::int64_t each = std::max<std::int64_t>(1, std::llround(mean_length(chunks)));
  return AxisChunks::regular(length, each * static_cast<std::int64_t>(group + 1e-6));
}

/// The view along the same axes, without offsets, steps or runs.
View axes_of(View view) {
  for (AxisMap& map : view) map = {map.axis, 0, 1};
  return view;
}

}  // namespace

std::vector<Grid> intermediate_grids(const Grid& stored, DType dtype, const View& view, const Grid& loop,
                                     bool is_piecewise) {
  std::vector<AxisChange> changes(stored.size());
  AxisChange total;
  double loop_chunks = 1, bytes = static_cast<double>(size_of(dtype));
  for (std::size_t axis = 0; axis < stored.size(); ++axis) {
    const AxisMap& map = view[axis];
    const double count = map.axis == AxisMap::none ? 1 : static_cast<double>(loop[map.axis].count());
    const double from = mean_length(stored[axis]);
    double to = map.axis == AxisMap::none ? from : mean_length(loop[map.axis]);
    if (is_piecewise)
      to = std::min(to, static_cast<double>(stored[axis].start(stored[axis].count())));
    else if (map.axis != AxisMap::none)
      to *= std::abs(static_cast<double>(map.step));
    changes[axis] = {std::max(1.0, to / from), std::clamp(from / to, 1.0, count)};
    total = {total.merged * changes[axis].merged, total.split * changes[axis].split};
    loop_chunks *= count;
    bytes *= count * to;
  }
  const int passes = cheapest_passes(total, loop_chunks, bytes);
  std::vector<Grid> grids(passes - 1, stored);
  for (std::size_t pass = 0; pass < grids.size(); ++pass) {
    const double progress = static_cast<double>(pass + 1) / passes;
    for (std::size_t axis = 0; axis < stored.size(); ++axis) {
      const auto [merged, split] = changes[axis];
      const std::int64_t length = stored[axis].start(stored[axis].count());
      if (merged > 1) grids[pass][axis] = grouped(stored[axis], std::pow(merged, progress), {0, 0, 1}, length);
      if (split <= 1) continue;
      const AxisChunks& readers = loop[view[axis].axis];
      const double group = std::pow(split, 1 - progress);
      grids[pass][axis] =
          is_piecewise ? evenly_grouped(readers, group, length) : grouped(readers, group, view[axis], length);
    }
    if (element_count(chunk_counts(grids[pass])) > max_chunks) return {};
  }
  return grids;
}

const Node& RechunkStages::input_for(const Node& looped, const Node& stored, const View& view) {
  const auto [first, last] = stages_.equal_range(&stored);
  if (std::any_of(first, last, [&](const auto& stage) { return stage.second.get() == &looped; })) return stored;
  const auto [entry, is_new] =
      inputs_.try_emplace({&looped, &stored, looped.is_piecewise ? axes_of(view) : view}, &stored);
  if (is_new) {
    for (Grid& grid : intermediate_grids(stored.grid, stored.dtype, view, looped.grid, looped.is_piecewise))
      entry->second = &stage_of(*entry->second, std::move(grid));
  }
  return *entry->second;
}

const Node& RechunkStages::stage_of(const Node& previous, Grid grid) {
  for (auto [stage, last] = stages_.equal_range(&previous); stage != last; ++stage) {
    if (stage->second->grid == grid) return *stage->second;
  }
  // The pointer owns nothing, since the computation's nodes outlast this object.
  const NodePtr input{NodePtr{}, &previous};
  const NodePtr stage =
      ArrayAccess::node(make_array(ViewOf{identity_view(previous.shape)}, previous.dtype, std::move(grid), {input}));
  stage->is_materialized = true;
  return *stages_.emplace(&previous, stage)->second;
}

}  // namespace weft::detail::arrays
