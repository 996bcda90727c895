// Tests how often the tasks of piecewise views read the storage chunks of a file.

#include <numeric>

#include <weft/array/manipulation.hpp>

#include "array/api/format_support.hpp"
#include "array/execution/tasks.hpp"
#include "array/plan/fusion_cache.hpp"
#include "array/plan/input_segments.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::arrays;
using weft::array::Array;

namespace {

std::map<std::string, int> reads;  ///< By the name of the file.

/// A compressed matrix of float64 whose elements are their row numbers.
class RowNumbers final : public Source {
 public:
  explicit RowNumbers(const SourceInfo& info) : name_{info.locator} {}

  void read(const Box& box, char* out) override {
    ++reads[name_];
    for (std::int64_t row = 0; row < box.shape[0]; ++row)
      std::fill_n(reinterpret_cast<double*>(out) + row * box.shape[1], box.shape[1], box.start[0] + row);
  }

 private:
  std::string name_;
};
[[maybe_unused]] const bool is_registered = register_format(
    "row numbers",
    [](const SourceInfo& info) -> std::unique_ptr<Source> { return std::make_unique<RowNumbers>(info); });

Array row_numbers(const std::string& name, const Shape& shape, const Shape& storage_chunk) {
  reads[name] = 0;
  return array_from_source({"row numbers", name, DType::float64, shape, storage_chunk, true}, shape);
}

/// Runs the task for `box` of an array that reads only files, and gives the mean of its result.
double mean_of(const Array& x, const Box& box) {
  ChunkSpec spec{fuse(*ArrayAccess::node(x), DType::float64, box).program, box};
  for (const Leaf& leaf : spec.program.leaves)
    spec.segments.push_back(leaf.file ? file_segments(leaf, *leaf.file, box) : Segments{});
  const auto values = compute_chunk(spec, {}).values<double>();
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

TEST_CASE("the runs of a take make a task read no storage chunk twice") {
  std::vector<std::int64_t> months(720);
  for (std::size_t day = 0; day < months.size(); ++day) months[day] = static_cast<std::int64_t>(day / 30 % 12);
  const Array x = row_numbers("x", {720, 64}, {360, 16}), climatology = row_numbers("climatology", {12, 64}, {5, 64});
  CHECK(mean_of(x - climatology.take(months, 0), {{0, 0}, {720, 64}}) == 359.5 - 5.5);
  CHECK(reads["x"] == 8);
  CHECK(reads["climatology"] == 3);
}

TEST_CASE("a task reads only the concatenated files that it reaches") {
  const Array x = concatenate(std::vector{row_numbers("a", {4, 2}, {4, 2}), row_numbers("b", {4, 2}, {4, 2}) + 10,
                                          row_numbers("c", {4, 2}, {2, 2}) + 20});
  CHECK(mean_of(x, {{4, 0}, {4, 2}}) == 11.5);
  CHECK(mean_of(x, {{7, 0}, {2, 2}}) == 16.5);
  CHECK(std::vector{reads["a"], reads["b"], reads["c"]} == std::vector{0, 2, 1});
}

TEST_CASE("once several tasks of a take have read one compressed chunk, the others share it") {
  const Array x = row_numbers("x", {12, 8}, {12, 8}).take({3, 3, 3, 5, 5, 5}, 0);
  FusionCache cache;
  std::string kinds;
  for (int row = 0; row < 6; ++row)
    kinds += cache.get(*ArrayAccess::node(x), DType::float64, {{row, 0}, {1, 8}}).program.leaves[0].file ? 'f' : 's';
  CHECK(kinds == "ffffss");
}
