#include "array/plan/needed_files.hpp"

#include "array/plan/input_segments.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::arrays;

TEST_CASE("a task is told of the files that it reads, and of no others") {
  const SourceParts parts{0, {0, 3, 8, 9, 20, 21}, {"a", "b", "c", "d", "e"}};
  const SourceInfo file{"test", "", DType::int32, {21}, {4}, false, std::make_shared<SourceParts>(parts)};
  const auto locator_for = [&](std::int64_t start, std::int64_t step, std::int64_t count) {
    const Leaf leaf{.kind = Leaf::Kind::file, .shape = file.shape, .view = {{0, start, step}}, .file = file};
    const Box box{{0}, {count}};
    return with_needed_files({{.leaves = {leaf}}, box, {file_segments(leaf, file, box)}})
        .program.leaves[0]
        .file->locator;
  };
  CHECK(locator_for(3, 1, 5) == "b");
  CHECK(locator_for(2, 1, 7) == "abc");
  CHECK(locator_for(20, -10, 3) == "ade");
}
