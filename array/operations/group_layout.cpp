#include "array/operations/group_layout.hpp"

#include <algorithm>
#include <unordered_map>

namespace weft::detail::arrays {
namespace {

/// Groups share a chunk of the result for as long as their states are this small, and so stay in a processor's cache.
constexpr std::int64_t chunk_state_bytes = std::int64_t{2} << 20;
/// A piece has at least this many elements if it can, which hides the cost of starting its loop.
constexpr std::int64_t min_piece_elements = std::int64_t{1} << 15;
/// A piece ends once it has both this many elements and this many rows. Its elements then stay in the cache between the
/// fused steps and the reduction, which still adds several rows for each time that it loads the states.
constexpr std::int64_t full_piece_elements = std::int64_t{1} << 20, full_piece_rows = 8;

void sort_and_drop_repeats(GroupList& groups) {
  std::ranges::sort(groups);
  groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
}

/// Cuts the rows where they pass into another chunk of the result, as far as `cuts` allows.
std::vector<Piece> cut_into_pieces(const Groups& groups, const std::vector<Cut>& cuts, std::int64_t row_elements,
                                   std::int64_t groups_per_chunk) {
  const std::int64_t min_rows = (min_piece_elements + row_elements - 1) / row_elements;
  const std::int64_t full_rows = std::max(full_piece_rows, full_piece_elements / row_elements);
  const auto chunk_of = [&](std::int64_t row) { return groups.of_row[row] / groups_per_chunk; };
  std::vector<Piece> pieces;
  std::int64_t start = 0;
  bool has_passed = false;
  for (std::int64_t row = 1; row <= std::ssize(cuts); ++row) {
    if (row < std::ssize(cuts) && cuts[row] != Cut::required) {
      has_passed = has_passed || chunk_of(row) != chunk_of(start);
      if (cuts[row] == Cut::never || row - start < (has_passed ? min_rows : full_rows)) continue;
    }
    pieces.push_back({start, row, groups_in(groups, start, row)});
    start = row;
    has_passed = false;
  }
  return pieces;
}

/// The cohorts' groups, without their pieces.
std::vector<Cohort> groups_of_cohorts(const std::vector<Piece>& pieces, std::int64_t group_count,
                                      std::int64_t groups_per_chunk) {
  std::vector<Cohort> cohorts((group_count + groups_per_chunk - 1) / groups_per_chunk);
  for (const Piece& piece : pieces) {
    GroupList& groups = cohorts[piece.groups.front() / groups_per_chunk].groups;
    groups.insert(groups.end(), piece.groups.begin(), piece.groups.end());
  }
  for (Cohort& cohort : cohorts) sort_and_drop_repeats(cohort.groups);
  return cohorts;
}

}  // namespace

Groups::Groups(const std::vector<std::int64_t>& row_labels, std::int64_t grouped_axis) : axis{grouped_axis} {
  std::unordered_map<std::int64_t, std::int32_t> numbers;
  for (const std::int64_t label : row_labels) {
    if (numbers.try_emplace(label).second) labels.push_back(label);
  }
  std::ranges::sort(labels);
  for (std::size_t group = 0; group < labels.size(); ++group) numbers[labels[group]] = static_cast<std::int32_t>(group);
  sizes.resize(labels.size());
  of_row.reserve(row_labels.size());
  for (const std::int64_t label : row_labels) ++sizes[of_row.emplace_back(numbers[label])];
}

GroupLayout lay_out_groups(const Groups& groups, const std::vector<Cut>& cuts, std::int64_t row_elements,
                           std::size_t state_bytes) {
  const std::int64_t count = std::ssize(groups.labels);
  std::int64_t width =
      std::clamp<std::int64_t>(chunk_state_bytes / static_cast<std::int64_t>(state_bytes) / row_elements, 1, count);
  std::vector<Piece> pieces = cut_into_pieces(groups, cuts, row_elements, width);

  // A cohort's states last until the chunk of its highest group is made. If they reached far beyond their own chunk,
  // many cohorts would hold states of the same groups, so the chunks are widened until they do not.
  std::vector<Cohort> cohorts;
  for (;;) {
    cohorts = groups_of_cohorts(pieces, count, width);
    std::int64_t largest = 0;
    for (const Cohort& cohort : cohorts) largest = std::max(largest, std::ssize(cohort.groups));
    if (width == count || (largest <= 3 * width + 1 && largest < count)) break;
    width = std::min(2 * width, count);
  }
  for (Piece& piece : pieces) cohorts[piece.groups.front() / width].pieces.push_back(std::move(piece));

  std::vector<std::vector<std::int64_t>> cohorts_of_chunk(cohorts.size());
  for (std::int64_t cohort = 0; cohort < std::ssize(cohorts); ++cohort) {
    for (const std::int32_t group : cohorts[cohort].groups) {
      std::vector<std::int64_t>& sources = cohorts_of_chunk[group / width];
      if (sources.empty() || sources.back() != cohort) sources.push_back(cohort);
    }
  }
  return {width, std::move(cohorts), std::move(cohorts_of_chunk)};
}

void unite(GroupList& groups, const GroupList& more) {
  GroupList all;
  std::ranges::set_union(groups, more, std::back_inserter(all));
  groups = std::move(all);
}

GroupList groups_in(const Groups& groups, std::int64_t start, std::int64_t stop) {
  GroupList found;
  if (stop - start < std::ssize(groups.labels)) {
    found.assign(groups.of_row.begin() + start, groups.of_row.begin() + stop);
    sort_and_drop_repeats(found);
    return found;
  }
  std::vector<bool> is_there(groups.labels.size());
  for (std::int64_t row = start; row < stop; ++row) is_there[groups.of_row[row]] = true;
  for (std::int32_t group = 0; group < std::ssize(is_there); ++group) {
    if (is_there[group]) found.push_back(group);
  }
  return found;
}

}  // namespace weft::detail::arrays
