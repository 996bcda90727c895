#include "common/slurm/launch_info.hpp"

#include <fmt/core.h>

#include <array>
#include <set>

#include "common/slurm/gpu_allocation.hpp"
#include "common/slurm/hostlist.hpp"
#include "common/slurm/node_share.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/common/slurm/environments.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;

namespace {

using Changes = std::map<std::string, std::string>;

Evidence environment(const std::string& name, const Changes& changes = {}) {
  static const std::map<std::string, Evidence> all = read_environments();
  Evidence evidence = all.at(name);
  for (const auto& [variable, value] : changes) evidence.variables.values[variable] = value;
  return evidence;
}

LaunchInfo launch(const std::string& name, const Changes& changes = {}) {
  return deduce_launch(environment(name, changes));
}

/// The launcher, the rank of the size, and then what the job has on the node: ranks, CPUs, MiB and GPUs.
std::string summary(const LaunchInfo& info) {
  constexpr std::array launchers{"alone", "srun", "open_mpi", "hydra"};
  const NodeShare share = node_share(info);
  return fmt::format("{} {}/{}: {} {} {} {}", launchers.at(static_cast<std::size_t>(info.launcher)), info.rank,
                     info.size, info.ranks_on_node, share.cpus_on_node.value_or(Amount{}).value,
                     share.memory_bytes.value_or(Amount{}).value >> 20, gpu_allocation(info).count);
}

struct Row {
  const char* name;
  Place place;
  const char* summary;
  bool runs_scontrol = false;
};

/// The answers follow from the options in capture.sh, and from the partitions of with-slurm.
constexpr auto captured = std::to_array<Row>({
    {"no-job 0", Place::no_job, "alone 0/1: 1 0 0 0"},
    {"salloc 0", Place::login_shell, "alone 0/1: 1 0 0 0"},
    {"salloc-on-a-node 0", Place::login_shell, "alone 0/1: 1 0 0 0"},
    {"interactive-step 0", Place::interactive_step, "alone 0/1: 1 2 2000 0", true},
    {"step-from-interactive 0", Place::step, "srun 0/2: 2 2 2000 0", true},
    {"step-from-interactive 1", Place::step, "srun 1/2: 2 2 2000 0", true},
    {"pty-shell 0", Place::pty_shell, "alone 0/1: 1 4 4000 0", true},
    {"pty-script 0", Place::step, "srun 0/2: 2 2 2000 0", true},
    {"pty-script 1", Place::step, "srun 1/2: 2 2 2000 0", true},
    {"batch 0", Place::batch_script, "alone 0/1: 1 2 600 0"},
    {"step 0", Place::step, "srun 0/3: 2 2 600 0"},
    {"step 2", Place::step, "srun 2/3: 1 1 600 0"},
    {"split-step 0", Place::step, "srun 0/3: 1 2 600 0"},
    {"split-step 2", Place::step, "srun 2/3: 2 2 600 0"},
    {"gpu-batch 0", Place::batch_script, "alone 0/1: 1 2 1000 2"},
    {"gpu-step 0", Place::step, "srun 0/4: 2 2 1000 2"},
    {"gpu-step 2", Place::step, "srun 2/4: 2 2 1000 2"},
    {"het-batch 0", Place::batch_script, "alone 0/1: 1 2 1000 0"},
    {"het 0", Place::step, "srun 0/4: 1 2 1000 0"},
    {"het 1", Place::step, "srun 1/4: 2 2 4000 2"},
    {"het 3", Place::step, "srun 3/4: 1 1 4000 2"},
    {"het-second 0", Place::step, "srun 0/3: 2 2 4000 2"},
    {"het-without-gpus 0", Place::step, "srun 0/2: 2 2 2000 0"},
    {"het-from-login 0", Place::step, "srun 0/3: 1 1 1000 0", true},
    {"het-from-login 2", Place::step, "srun 2/3: 2 2 4000 0", true},
    {"batch-from-step 0", Place::batch_script, "alone 0/1: 1 128 122880 0", true},
    {"batch-from-batch 0", Place::batch_script, "alone 0/1: 1 2 2000 0", true},
    {"batch-from-mpirun 1", Place::batch_script, "alone 0/1: 1 2 2000 0"},
    {"batch-from-het 0", Place::batch_script, "alone 0/1: 1 1 700 0", true},
    {"ompi4 0", Place::batch_script, "open_mpi 0/3: 2 2 2000 0"},
    {"ompi4 2", Place::step, "open_mpi 2/3: 1 1 1000 0"},
    {"ompi5 0", Place::batch_script, "open_mpi 0/3: 2 2 2000 0"},
    {"ompi5 2", Place::step, "open_mpi 2/3: 1 1 1000 0"},
    {"mpich 0", Place::step, "hydra 0/3: 2 2 2000 0"},
    {"mpich 2", Place::step, "hydra 2/3: 1 1 1000 0"},
    {"mpich-no-job 1", Place::no_job, "hydra 1/2: 2 0 0 0"},
});

constexpr auto from_source = std::to_array<Row>({
    {"ssh 0", Place::ssh_session, "alone 0/1: 1 8 2000 2", true},
    {"ssh-without-variables 0", Place::ssh_session, "alone 0/1: 1 8 2000 2", true},
    {"ssh-without-cgroups 0", Place::ssh_session, "alone 0/1: 1 2 600 0", true},
    {"job-id-on-the-login-node 0", Place::login_shell, "alone 0/1: 1 0 0 0", true},
    {"ssh-with-an-old-jobs-variables 0", Place::ssh_session, "alone 0/1: 1 2 600 0", true},
    {"clean-container 0", Place::batch_script, "alone 0/1: 1 0 0 0", true},
    {"batch-from-step-with-hidepid 0", Place::batch_script, "alone 0/1: 1 2 600 0", true},
    {"hydra-over-ssh 2", Place::ssh_session, "hydra 2/3: 1 4 4000 1", true},
});

void check(const Row& row) {
  CAPTURE(row.name);
  const LaunchInfo info = launch(row.name);
  CHECK(std::string{describe(info.place)} == describe(row.place));
  CHECK(summary(info) == row.summary);
  CHECK(info.wants_job_record == row.runs_scontrol);
}

}  // namespace

TEST_CASE("each environment that was captured gives its place, its rank and what it owns") {
  for (const Row& row : captured) check(row);
}

TEST_CASE("each environment that was written from Slurm's source gives the same") {
  for (const Row& row : from_source) check(row);
}

TEST_CASE("in a container that hides the ancestors the variables give the same answers") {
  // In these two, only an ancestor shows that the variables are inherited.
  const std::set<std::string> need_ancestors{"salloc-on-a-node 0", "batch-from-mpirun 1"};
  for (const Row& row : captured) {
    if (need_ancestors.contains(row.name)) continue;
    CAPTURE(row.name);
    Evidence evidence = environment(row.name);
    evidence.lineage.resize(1);
    const LaunchInfo hidden = deduce_launch(evidence);
    CHECK(std::string{describe(hidden.place)} == describe(row.place));
    // A process that cannot tell that it is in a step does not ask scontrol for its memory.
    if (hidden.wants_job_record == row.runs_scontrol) CHECK(summary(hidden) == row.summary);
  }
}

TEST_CASE("a program that is no rank has the CPUs of all the tasks on its node") {
  CHECK(node_share(launch("interactive-step 0")).cpus_of_process.value().value == 2);
  CHECK(node_share(launch("pty-shell 0")).cpus_of_process.value().value == 4);
  CHECK(node_share(launch("step-from-interactive 0")).cpus_of_process.value().value == 1);
  CHECK_FALSE(node_share(launch("batch-from-step 0")).cpus_of_process);
}

TEST_CASE("without an answer from scontrol nothing is claimed that may be another job's") {
  const auto unanswered = [](const std::string& name) {
    Evidence evidence = environment(name);
    evidence.job_record.clear();
    return deduce_launch(evidence);
  };
  CHECK(summary(unanswered("batch-from-batch 0")) == "alone 0/1: 1 2 300 0");
  CHECK(summary(unanswered("ssh 0")) == "alone 0/1: 1 0 0 0");
  CHECK(gpu_allocation(unanswered("ssh 0")).ambiguous);
  CHECK(gpu_allocation(unanswered("clean-container 0")).job.empty());
  CHECK_FALSE(launch("pty-script 1", {{"SLURM_STEP_NUM_TASKS", "5000"}}).wants_job_record);
}

TEST_CASE("the run key is equal within a launch, and differs between launches and requeues") {
  std::set<std::string> keys;
  for (const auto& [name, other_rank] : std::map<std::string, int>{{"step", 2},
                                                                   {"split-step", 2},
                                                                   {"het", 3},
                                                                   {"het-from-login", 2},
                                                                   {"ompi4", 2},
                                                                   {"ompi5", 2},
                                                                   {"ompi5-bound", 2},
                                                                   {"mpich", 2},
                                                                   {"mpich-again", 0},
                                                                   {"mpich-no-job", 1},
                                                                   {"het-second", 0}}) {
    CAPTURE(name);
    const std::string key = launch(name + " 0").run_key;
    CHECK(launch(fmt::format("{} {}", name, other_rank)).run_key == key);
    CHECK(keys.insert(key).second);
  }
  CHECK_FALSE(keys.contains(launch("step 0", {{"SLURM_RESTART_COUNT", "1"}}).run_key));
  CHECK(launch("no-job 0").run_key.empty());
  CHECK_THAT(launch("ompi5 0", {{"PMIX_NAMESPACE", "../a b@1"}}).run_key, ContainsSubstring("-.._a_b_1-"));

  Evidence first = environment("mpich 0");
  Evidence second = environment("mpich-again 0");
  first.lineage.resize(1);
  second.lineage.resize(1);
  CHECK(deduce_launch(first).run_key != deduce_launch(second).run_key);
}

TEST_CASE("a launcher's variables count only below that launcher") {
  const Changes open_mpi{{"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "9"}};
  CHECK(summary(launch("step 2", open_mpi)) == summary(launch("step 2")));
  CHECK(summary(launch("mpich 2", open_mpi)) == summary(launch("mpich 2")));

  Evidence pmi2 = environment("step 2", {{"PMI_RANK", "2"}, {"PMI_SIZE", "3"}});
  pmi2.lineage.resize(1);
  CHECK(deduce_launch(pmi2).launcher == Launcher::srun);
}

TEST_CASE("a rank of srun without a list of its node's tasks finds its node in the counts") {
  const auto on_node = [](const char* node) {
    return launch("step 0", {{"SLURM_GTIDS", ""},
                             {"SLURM_STEP_NUM_TASKS", "8"},
                             {"SLURM_STEP_TASKS_PER_NODE", "3,2(x2),1"},
                             {"SLURM_NODEID", node}})
        .ranks_on_node;
  };
  CHECK(on_node("0") == 3);
  CHECK(on_node("2") == 2);
  CHECK(on_node("3") == 1);
}

TEST_CASE("a rank outside its size is an error that names the variables") {
  CHECK_THROWS_WITH(launch("step 0", {{"SLURM_PROCID", "8"}}), ContainsSubstring("SLURM_PROCID is '8'"));
}

TEST_CASE("a binding that the user gave to Open MPI is not its default") {
  CHECK(has_default_mpirun_binding(launch("ompi4 0")));
  CHECK(has_default_mpirun_binding(launch("ompi5 0")));
  CHECK_FALSE(has_default_mpirun_binding(launch("ompi4 2", {{"OMPI_MCA_hwloc_base_binding_policy", "core"}})));
  CHECK_FALSE(has_default_mpirun_binding(launch("ompi5-bound 0")));
  CHECK_FALSE(has_default_mpirun_binding(launch("mpich 0")));
}

TEST_CASE("rank 0 is located only where its node is certain") {
  const auto node = [](const std::string& name, const Changes& changes = {}) {
    return locate_rank_zero(launch(name, changes)).value_or(TaskLocation{}).node;
  };
  CHECK(node("step 2") == environment("step 0").host);
  CHECK(node("het 3") == environment("het 0").host);
  CHECK(node("het-second 0") == environment("het-second 0").host);
  CHECK(locate_rank_zero(launch("het-second 0")).value().job == launch("het-second 0").origin.step.value().job);
  CHECK(locate_rank_zero(launch("het-second 0")).value().srun_options.back() == "--het-group=1");
  CHECK(node("step 2", {{"SLURM_DISTRIBUTION", "arbitrary"}}).empty());
  for (const char* name : {"het-from-login 2", "split-step 2", "ompi4 2"}) CHECK(node(name).empty());
}

TEST_CASE("a host list is expanded in its order, and within bounds") {
  CHECK(joined(expand_hostlist("sn1,r[1-2]n[09,10]-ib,gn[1"), " ") == "sn1 r1n09-ib r1n10-ib r2n09-ib r2n10-ib");
  CHECK(expand_hostlist("").empty());
  CHECK(expand_hostlist("[0-9999][0-9999][0-9999]").size() < 1'000'000);
}
