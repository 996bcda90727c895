#include "worker/runtime/heap_trimmer.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::worker;

TEST_CASE("the heap is trimmed once it has grown: after a pause, or at once if memory is tight") {
  constexpr std::uint64_t grown = std::uint64_t{100} << 20;
  const Time start = Clock::now();
  const Time later = start + std::chrono::seconds{1};
  HeapTrimmer trimmer{0, 1};
  CHECK_FALSE(trimmer.is_due({}, start));
  CHECK_FALSE(trimmer.is_due({.other = 1000, .tight = true}, start));
  CHECK_FALSE(trimmer.is_due({.other = grown, .changing = true}, start));  // Running tasks may be using the memory.
  CHECK_FALSE(trimmer.is_waiting());

  SECTION("tight") { CHECK(trimmer.is_due({.other = grown, .tight = true}, start)); }
  SECTION("not tight") {
    CHECK_FALSE(trimmer.is_due({.other = grown}, start));
    CHECK(trimmer.is_waiting());
    CHECK(trimmer.is_due({.other = grown}, later));
  }
  CHECK_FALSE(trimmer.is_due({.other = 2 * grown, .tight = true}, later));  // The first trim has not run yet.
  trimmer.trim();
  CHECK_FALSE(trimmer.is_waiting());
}
