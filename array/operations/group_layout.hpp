#pragma once

#include <vector>

#include "array/execution/group_tasks.hpp"

/// Decides how the reduction of groups is divided among tasks.
///
/// A *row* is one position of the grouped axis, and a *piece* is a range of rows that one loop reads. The result has a
/// range of groups in each chunk, and a *cohort* is the pieces whose lowest group lies in one such chunk. Cohorts are
/// reduced one after another, so each piece is read once, and only the states of neighbouring groups are held at a
/// time.
namespace weft::detail::arrays {

/// The labels of the rows, with the groups numbered in the order of their labels.
struct Groups {
  Groups(const std::vector<std::int64_t>& row_labels, std::int64_t grouped_axis);

  std::int64_t axis;
  std::vector<std::int64_t> labels;  ///< For each group.
  std::vector<std::int64_t> sizes;   ///< The number of rows in each group.
  GroupList of_row;
};

/// Whether a piece may begin at a row.
enum class Cut : std::uint8_t { never, allowed, required };

struct Piece {
  std::int64_t start = 0, stop = 0;
  GroupList groups{};  ///< In rising order, like every list of groups here.
};

struct Cohort {
  std::vector<Piece> pieces{};
  GroupList groups{};
};

struct GroupLayout {
  std::int64_t groups_per_chunk = 1;
  std::vector<Cohort> cohorts{};  ///< One for each chunk of the result. It may have no pieces.
  std::vector<std::vector<std::int64_t>> cohorts_of_chunk{};  ///< The cohorts that have any of each chunk's groups.
};

/// `cuts` has an entry for each row. `row_elements` is the size of a row in the largest chunk.
[[nodiscard]] GroupLayout lay_out_groups(const Groups& groups, const std::vector<Cut>& cuts, std::int64_t row_elements,
                                         std::size_t state_bytes);

/// Adds the groups of `more` to `groups`.
void unite(GroupList& groups, const GroupList& more);
/// The groups of the rows from `start` to `stop`.
[[nodiscard]] GroupList groups_in(const Groups& groups, std::int64_t start, std::int64_t stop);

}  // namespace weft::detail::arrays
