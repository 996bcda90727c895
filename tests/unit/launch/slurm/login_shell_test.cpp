#include "launch/slurm/login_shell.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail::slurm;

TEST_CASE("the srun line for several nodes survives the loss of one") {
  const LaunchInfo salloc = deduce_launch(
      {.variables = {{{"SLURM_JOB_ID", "7"}, {"SLURM_JOB_NODELIST", "n[1-2]"}, {"SLURM_JOB_NUM_NODES", "2"}}}});
  CHECK_THAT(login_shell_refusal(salloc, {"./app", "a b"}), ContainsSubstring("srun --no-kill ./app 'a b'"));
}
