#include "array/plan/input_parts.hpp"

#include <map>

#include "array/plan/input_segments.hpp"

namespace weft::detail::arrays {
namespace {

constexpr double mebibyte = 0x1p20;
constexpr std::size_t min_stencil_views = 3;

/// Whether slicing saves enough. `whole` and `needed` count elements.
bool is_worth_slicing(double whole, double needed, DType dtype, double min_saved_bytes) {
  return whole > 1.5 * needed + min_saved_bytes / static_cast<double>(size_of(dtype));
}

/// Widens each part that is sent to cover what any of the views needs of that chunk. Returns whether it pays to slice.
bool unite(std::vector<InputParts>& parts, DType dtype) {
  double whole = 1, needed = 1;
  for (std::size_t axis = 0; axis < parts[0].whole.size(); ++axis) {
    std::map<std::int64_t, std::pair<std::int64_t, std::int64_t>> ranges;  // By the start of the chunk.
    std::int64_t whole_length = 0, needed_length = 0;
    for (const InputParts& view : parts) {
      for (std::size_t i = 0; i < view.whole[axis].size(); ++i) {
        const Segment& used = view.sent[axis][i];
        const auto [entry, is_new] = ranges.try_emplace(view.whole[axis][i].start, used.start, used.start);
        if (is_new) whole_length += view.whole[axis][i].length;
        auto& [start, stop] = entry->second;
        start = std::min(start, used.start);
        stop = std::max(stop, used.start + used.length);
      }
    }
    for (InputParts& view : parts) {
      for (std::size_t i = 0; i < view.whole[axis].size(); ++i) {
        const auto [start, stop] = ranges.at(view.whole[axis][i].start);
        view.sent[axis][i].start = start;
        view.sent[axis][i].length = stop - start;
      }
    }
    for (const auto& [chunk, range] : ranges) needed_length += range.second - range.first;
    whole *= static_cast<double>(whole_length);
    needed *= static_cast<double>(needed_length);
  }
  // A worker's tasks have most of their neighbours in common, so it fetches far less than each task's chunks.
  return is_worth_slicing(whole, needed, dtype, 16 * mebibyte);
}

}  // namespace

std::vector<InputParts> choose_input_parts(const Grid& grid, DType dtype, const std::vector<const View*>& views,
                                           const Box& box, bool uses_gpus) {
  std::vector<InputParts> parts;
  for (const View* view : views) {
    Segments whole = chunk_segments(grid, *view, box);
    Segments needed = trim_segments(whole, *view, box);
    parts.push_back({std::move(whole), std::move(needed)});
  }
  const auto has_same_axes = [&](const View* view) {
    return std::ranges::equal(*view, *views[0], {}, &AxisMap::axis, &AxisMap::axis);
  };
  const bool is_stencil = views.size() >= min_stencil_views && std::ranges::all_of(views, has_same_axes);
  const bool slices_stencil = is_stencil && unite(parts, dtype);
  for (auto& [whole, sent] : parts) {
    const bool slices = is_stencil ? slices_stencil
                                   : element_count(segment_counts(whole)) > 1 &&
                                         is_worth_slicing(static_cast<double>(segment_volume(whole)),
                                                          static_cast<double>(segment_volume(sent)), dtype, mebibyte);
    if (!slices) sent = whole;
    // To copy most of a chunk on a GPU takes as long as the kernel that reads it, and a stencil needs most of its own.
    else if (uses_gpus || is_stencil)
      sent = widen_segments(std::move(sent), whole);
  }
  return parts;
}

}  // namespace weft::detail::arrays
