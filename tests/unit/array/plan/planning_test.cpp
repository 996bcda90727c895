// Tests the parts of the planner, which need no cluster. tests/e2e/array/ tests the tasks that they lead to.

#include <string>

#include "array/operations/merge_tree.hpp"
#include "array/plan/fusion_cache.hpp"
#include "array/plan/input_segments.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::arrays;
using weft::array::Array;

namespace {

/// Lists each segment as "start+length".
std::string describe(const std::vector<Segment>& segments) {
  std::string text;
  for (const Segment& segment : segments)
    text += (text.empty() ? "" : " ") + std::to_string(segment.start) + "+" + std::to_string(segment.length);
  return text;
}

/// The tree over the first `count` letters, with each merge in parentheses.
std::string tree_of(int count, std::size_t fan_in) {
  const auto merge = [](const std::vector<std::string>& inputs) {
    std::string text = "(";
    for (const std::string& input : inputs) text += input;
    return text + ")";
  };
  std::vector<std::string> letters(count);
  for (int i = 0; i < count; ++i) letters[i] = static_cast<char>('a' + i);
  return merge(merge_in_groups(letters, fan_in, merge));
}

}  // namespace

TEST_CASE("a reduction tree keeps its inputs in order, and never merges a single one") {
  CHECK(tree_of(3, 3) == "(abc)");
  CHECK(tree_of(4, 3) == "((abc)d)");
  CHECK(tree_of(5, 3) == "((abc)(de))");
  CHECK(tree_of(9, 3) == "((abc)(def)(ghi))");
  CHECK(tree_of(11, 3) == "(((abc)(def)(ghi))(jk))");
}

TEST_CASE("input segments are whole chunks, until they are trimmed to what the loop reads") {
  const Grid grid{AxisChunks::regular(90, 30)};
  const Box loop{{0}, {36}};
  const View view{{0, 25, 1}};
  const Segments whole = chunk_segments(grid, view, loop), trimmed = trim_segments(whole, view, loop);
  CHECK(describe(whole[0]) == "0+30 30+30 60+30");
  CHECK(describe(trimmed[0]) == "25+5 30+30 60+1");
  CHECK(segment_volume(trimmed) == 36);

  const View backwards{{0, 40, -1}};
  const Segments both = chunk_segments(grid, backwards, loop), needed = trim_segments(both, backwards, loop);
  CHECK(describe(needed[0]) == "30+11 5+25");
  CHECK(describe(widen_segments(needed, both)[0]) == "30+11 0+30");
}

TEST_CASE("a shared node is fused once for each view of it, and a reduction is an input") {
  const Array x = weft::array::random({4, 4}, {}, 1);
  FusionCache cache;
  const Array same_view = x + x, two_views = x + x.transpose(), centred = x - x.mean();
  const auto leaves_of = [&](const Array& array) -> const std::vector<Leaf>& {
    return cache.get(*ArrayAccess::node(array), DType::float64, {{0, 0}, {4, 4}}).program.leaves;
  };
  CHECK(leaves_of(same_view).size() == 1);
  CHECK(leaves_of(two_views).size() == 2);
  CHECK(leaves_of(centred).at(1).kind == Leaf::Kind::blocks);
  CHECK(&leaves_of(same_view) == &leaves_of(same_view));
}
