#include "array/io/staging.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fs = std::filesystem;
using weft::detail::arrays::StagingFolder;

TEST_CASE("a commit that fails is rolled back, or else the error says where the old store is") {
  const ScratchFolder group;
  const std::string chunk = group.write("rain/0", "old");
  const std::string times = group.write("time/0", "old");
  fs::path folder;
  bool is_restored = true;
  {
    StagingFolder staging{group.path() / "rain"};
    folder = staging.staged_path().parent_path();
    staging.set_target_aside();
    staging.rename(group.path() / "time", folder / "old-time");
    CHECK_THROWS(staging.commit());  // Nothing has been staged.

    SECTION("the names are free") { staging.roll_back(); }
    SECTION("another program has taken a name") {
      is_restored = false;
      group.write("time/1", "new");
      CHECK_THROWS_WITH(staging.roll_back(), ContainsSubstring(folder.native()));
    }
  }
  CHECK(fs::exists(chunk) == is_restored);
  CHECK(fs::exists(times) == is_restored);
  CHECK(fs::exists(folder / "old/0") != is_restored);
}
