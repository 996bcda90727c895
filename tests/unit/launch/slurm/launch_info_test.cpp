#include "launch/slurm/launch_info.hpp"

#include <ctime>

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;

namespace {

Environment batch_and(Environment more = {}) {
  more.insert({{"SLURM_JOB_ID", "7"}, {"SLURMD_NODENAME", "n1"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}});
  return more;
}

Environment step_and(Environment more = {}) {
  more.insert({{"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "8"}});
  return batch_and(more);
}

}  // namespace

TEST_CASE("outside Slurm a process is alone, with no deadline") {
  const LaunchInfo launch_info = detect_launch({});
  CHECK(launch_info.launcher == Launcher::none);
  CHECK_FALSE(launch_info.is_multi_rank());
  CHECK(launch_info.run_key.empty());
}

TEST_CASE("a batch script and an interactive shell on a node are not ranks, whatever the task count") {
  CHECK(detect_launch(batch_and()).launcher == Launcher::direct);
  CHECK(detect_launch(batch_and()).size == 1);
  CHECK(detect_launch(step_and({{"SLURM_STEP_ID", "4294967290"}})).launcher == Launcher::direct);

  const Environment pty = step_and({{"SLURM_PTY_PORT", "1"}, {"SLURM_TASK_PID", "50"}});
  CHECK(detect_launch(pty, {.pid = 51, .has_terminal = true}).launcher == Launcher::direct);
  CHECK(detect_launch(pty, {.pid = 50, .has_terminal = true}).launcher == Launcher::srun);
  CHECK(detect_launch(pty, {.pid = 51, .has_terminal = false}).launcher == Launcher::srun);
}

TEST_CASE("a rank of srun finds its node in the compressed list") {
  const auto on_node = [](const char* node) {
    return detect_launch(step_and({{"SLURM_STEP_TASKS_PER_NODE", "3,2(x2),1"}, {"SLURM_NODEID", node}})).ranks_on_node;
  };
  CHECK(on_node("0") == 3);
  CHECK(on_node("2") == 2);
  CHECK(on_node("3") == 1);
}

TEST_CASE("the run key differs between jobs, steps and requeues") {
  const std::string key = detect_launch(step_and()).run_key;
  CHECK(detect_launch(step_and({{"SLURM_PROCID", "5"}}), {.pid = 9}).run_key == key);
  for (const char* name : {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}) {
    CHECK(detect_launch(step_and({{name, "1"}})).run_key != key);
  }
}

TEST_CASE("mpirun's variables win over Slurm's, inside a job or not") {
  const Environment open_mpi{
      {"OMPI_COMM_WORLD_RANK", "2"}, {"OMPI_COMM_WORLD_SIZE", "3"}, {"PMIX_NAMESPACE", "prterun-n1-55@1"}};
  CHECK(detect_launch(step_and(open_mpi)).rank == 2);
  CHECK(detect_launch(open_mpi).launcher == Launcher::mpirun);
  CHECK_THAT(detect_launch(open_mpi).run_key, ContainsSubstring("prterun-n1-55_1"));

  CHECK(detect_launch(step_and({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}})).launcher == Launcher::srun);
  CHECK(detect_launch(step_and({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}, {"MPI_LOCALNRANKS", "2"}})).size == 2);
}

TEST_CASE("a rank outside its size is an error that names the variables") {
  CHECK_THROWS_WITH(detect_launch(step_and({{"SLURM_PROCID", "8"}})), ContainsSubstring("SLURM_PROCID is '8'"));
}

TEST_CASE("the srun line for several nodes survives the loss of one") {
  const Environment salloc{{"SLURM_JOB_ID", "7"}, {"SLURM_JOB_NUM_NODES", "2"}};
  CHECK(detect_launch(salloc).launcher == Launcher::login_shell);
  CHECK_THAT(login_shell_refusal({"./app", "a b"}, salloc), ContainsSubstring("srun --no-kill ./app 'a b'"));
}
