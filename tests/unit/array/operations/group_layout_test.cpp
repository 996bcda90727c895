#include "array/operations/group_layout.hpp"

#include <functional>
#include <random>

#include "tests/support/catch.hpp"

using namespace weft::detail::arrays;

namespace {

/// The layout for rows so large that one group fills a chunk, which are stored `stored_rows` at a time.
GroupLayout layout_of(std::int64_t rows, std::int64_t stored_rows,
                      const std::function<std::int64_t(std::int64_t)>& label) {
  std::vector<std::int64_t> labels;
  std::vector<Cut> cuts;
  for (std::int64_t row = 0; row < rows; ++row) {
    labels.push_back(label(row));
    cuts.push_back(row % stored_rows == 0 ? Cut::allowed : Cut::never);
  }
  const GroupLayout layout = lay_out_groups({labels, 0}, cuts, 1'000'000, 24);

  std::vector<int> reads(rows);
  for (const Cohort& cohort : layout.cohorts) {
    for (const Piece& piece : cohort.pieces) {
      REQUIRE(piece.start % stored_rows == 0);
      for (std::int64_t row = piece.start; row < piece.stop; ++row) ++reads[row];
    }
  }
  CHECK(std::ranges::count(reads, 1) == rows);
  return layout;
}

std::size_t most_groups_in_a_cohort(const GroupLayout& layout) {
  std::size_t most = 0;
  for (const Cohort& cohort : layout.cohorts) most = std::max(most, cohort.groups.size());
  return most;
}

}  // namespace

TEST_CASE("groups whose rows can be read apart are reduced one at a time") {
  const GroupLayout layout = layout_of(20 * 366, 1, [](std::int64_t day) { return day % 366; });
  CHECK(layout.cohorts.size() == 366);
  CHECK(most_groups_in_a_cohort(layout) == 1);
}

TEST_CASE("storage chunks that hold neighbouring groups keep only those in memory") {
  const GroupLayout months = layout_of(20 * 372, 7, [](std::int64_t day) { return day / 31 % 12; });
  CHECK(months.groups_per_chunk == 1);
  CHECK(months.cohorts[0].groups == GroupList{0, 1, 11});
  CHECK(months.cohorts_of_chunk[11] == std::vector<std::int64_t>{0, 10, 11});
  CHECK(most_groups_in_a_cohort(layout_of(20 * 365, 7, [](std::int64_t day) { return day % 365; })) < 30);
}

TEST_CASE("groups that are mixed everywhere are not held by many cohorts") {
  CHECK(layout_of(20 * 360, 360, [](std::int64_t day) { return day / 30 % 12; }).cohorts.size() == 1);
  std::mt19937 random{1};
  CHECK(layout_of(10'000, 3, [&](std::int64_t) { return static_cast<std::int64_t>(random() % 366); }).cohorts.size() <=
        3);
}
