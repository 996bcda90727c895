#include "launch/slurm/task_check.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail::slurm;

TEST_CASE("a task has ended only if a listing that shows other tasks lacks it") {
  const std::string heading = "PID      JOBID    STEPID   LOCALID GLOBALID\n";
  const std::string others = heading +
                             "140      1        3        1       1       \n"
                             "143      1        3        -       -       \n"
                             "112      1        batch    0       0       \n"
                             "243      1        30       0       0       \n";
  CHECK(listing_lacks_first_task(others, "3"));
  CHECK_FALSE(listing_lacks_first_task(others + "139      1        3        0       0       \n", "3"));
  CHECK_FALSE(listing_lacks_first_task(others + "139      1        3+0      0       0       \n", "3"));
  CHECK_FALSE(listing_lacks_first_task(heading, "3"));
  CHECK_FALSE(listing_lacks_first_task("Welcome to the cluster 0 today\n", "3"));
}
