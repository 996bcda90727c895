// Whole clusters, commands and Slurm jobs on stand-in GPUs.

#include <fmt/core.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/e2e/gpu_cluster/tasks.hpp"
#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/queries.hpp"
#include "tests/e2e/support/waiting.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/skip.hpp"
#include "tests/unit/worker/gpu/on_fakes/fake_node.hpp"

namespace {

using Json = nlohmann::json;
using weft::detail::CommandOutput;

/// Runs a line of bash in a scratch folder on a fake node, with this build's programs in PATH.
CommandOutput run_on(const std::string& node, const std::string& line) {
  const ScratchFolder folder;
  weft::detail::Command command = with_fake_gpus(node, "bash");
  command.arguments.insert(command.arguments.end(), {"-c", line});
  command.environment["PATH"] = PROGRAMS ":" + command.environment["PATH"];
  command.folder = folder.path();
  CommandOutput run = run_captured(command, std::chrono::seconds{110});
  UNSCOPED_INFO(line << '\n' << run.output << run.errors);
  return run;
}

bool exited_with(const CommandOutput& run, int status) { return run.wait_status == status << 8; }

/// Runs a line of bash on the login node of a private Slurm cluster. Skips the test and returns nothing if Slurm cannot
/// be started here.
std::optional<CommandOutput> run_in_slurm(const std::string& node, const std::string& line) {
  CommandOutput run = run_on(node, SOURCES "/tests/with-slurm bash -c '" + line + "'");
  for (const char* missing : {"with-slurm: missing", "with-slurm: cannot create namespaces"}) {
    if (run.errors.find(missing) == std::string::npos) continue;
    skip(run.errors);
    return std::nullopt;
  }
  return run;
}

/// Runs sbatch with `arguments` and waits for the job. The returned output is the job's log.
std::optional<CommandOutput> run_job(const std::string& node, const std::string& arguments) {
  return run_in_slurm(node, "sbatch --quiet --wait --output=log " + arguments + "; status=$?; cat log; exit $status");
}

std::set<std::string> gpus_in(const Json& status) {
  std::set<std::string> gpus;
  for (const Json& worker : status["workers"]) {
    if (worker["gpu"].is_object()) gpus.insert(worker["gpu"]["uuid"].get<std::string>().substr(0, 12));
  }
  return gpus;
}

constexpr const char* example_job = SOURCES "/examples/gpu/arc_sum.sbatch " PROGRAMS "/arc_sum 8";

}  // namespace

TEST_CASE("the cases for a real GPU pass on stand-ins") {
  const std::string node = GENERATE("--count 2 --memory 80", "--count 1 --memory 80 --exclusive --no-pools");
  const CommandOutput run = run_on(node, "gpu_cluster_tests '[gpu]'");
  CHECK((run.succeeded() && run.output.find("Skipped") == std::string::npos));
}

TEST_CASE("each good GPU gets a worker and a bad one is quarantined") {
  if (!on_fake_node("--count 4 --faulty 3 --reverse-cuda")) return;
  const weft::Client client = start({.nworkers = 4});
  const Json status = Json::parse(client.scheduler_info());
  CHECK(gpus_in(status) == std::set<std::string>{"GPU-fa4e0000", "GPU-fa4e0001", "GPU-fa4e0002"});
  REQUIRE(status["quarantined_gpus"].size() == 1);
  CHECK(status["quarantined_gpus"][0]["pci_bus_id"] == "0000:c1:00.0");
  CHECK_THAT(status["quarantined_gpus"][0]["report"].get<std::string>(), ContainsSubstring("VBIOS"));

  const auto visible = client.run([] { return std::string{std::getenv("CUDA_VISIBLE_DEVICES")}; });
  const auto cpu = client.run([] { return ::sched_getcpu(); });
  for (const Json& worker : status["workers"]) {
    CHECK(visible.at(worker["name"]) == (worker["gpu"].is_null() ? "" : worker["gpu"]["uuid"].get<std::string>()));
    CHECK(worker["cpus"].get<std::set<int>>().contains(cpu.at(worker["name"])));
  }
  const auto words = gpu_of(client, "worker-0").submit(make_words, 3 * mebiword, 5);
  CHECK(gpu_of(client, "worker-2").submit(wrong_on_device, words, 5).get() == 0);
}

TEST_CASE("a GPU that breaks under a task is quarantined and the task reruns elsewhere") {
  const ScratchFolder folder;
  if (!on_fake_node(fmt::format("--count 2 --faulty 0 --sick-file {}/sick", folder.path().string()))) return;
  const weft::Client client = start({.nworkers = 2});
  const auto breaks_gpu_0 = [](int) {
    if (weft::this_task::worker_name() == "worker-0") {
      std::ofstream{std::getenv("WEFT_FAKE_GPU_SICK_FILE")} << "sick";
      launch_illegal_address(weft::this_task::stream());
    }
    return weft::this_task::worker_name();
  };
  const weft::Client gpu = client.with({.gpus = 1});
  const std::vector<std::string> workers = gpu.gather(gpu.map(breaks_gpu_0, std::vector<int>(8)));
  CHECK(workers == std::vector<std::string>(8, "worker-1"));
  const Json status = Json::parse(client.scheduler_info());
  CHECK(gpus_in(status) == std::set<std::string>{"GPU-fa4e0001"});
  CHECK(status["quarantined_gpus"].size() == 1);
  CHECK(status["tasks"]["failed"] == 0);
}

TEST_CASE("weft worker hands a DeviceBuffer over when it drains") {
  if (!on_fake_node("--count 1")) return;
  using namespace weft::detail;
  const ScratchFolder folder;
  const std::string file = folder.path() / "cluster.json";
  const pid_t scheduler =
      spawn({PROGRAMS "/weft", {"weft", "scheduler", "--scheduler-file", file, "--host", "127.0.0.1"}});
  const pid_t worker = spawn({PROGRAMS "/weft", {"weft", "worker", "--scheduler-file", file}});
  {
    const weft::Client client = start({.scheduler_file = file});
    const auto words = client.with({.gpus = 1}).submit(make_words, mebiword, 6);
    words.wait();
    ::kill(worker, SIGTERM);
    CHECK(wait_for_exit(worker) == 0);
    CHECK(wrong_words(words.get().to_host(), 6) == 0);
  }
  ::kill(scheduler, SIGTERM);
  CHECK(wait_for_exit(scheduler) == 0);
}

TEST_CASE("a worker with no good GPU exits 1 and tells the scheduler") {
  const CommandOutput run = run_on("--count 1 --faulty 0", R"(
    export WEFT_SCHEDULER_FILE=cluster.json
    weft scheduler --host 127.0.0.1 &
    until [ -e cluster.json ]; do sleep 0.02; done
    SLURM_JOB_ID=7 SLURMD_NODENAME=gn1 SLURM_JOB_GPUS=0 CUDA_VISIBLE_DEVICES=0 weft worker
    status=$?
    weft status --json
    weft shutdown >&2
    wait
    exit $status)");
  REQUIRE(exited_with(run, 1));
  CHECK_THAT(run.errors, ContainsSubstring("--exclude=gn1"));
  CHECK(Json::parse(run.output)["quarantined_gpus"].size() == 1);
}

TEST_CASE("GPU settings are obeyed or refused") {
  CHECK(exited_with(run_on("--count 1", "weft worker --scheduler-file f --gpus 0,,x"), 2));
  CHECK(exited_with(run_on("--count 1", "weft worker --scheduler-file f --device-memory-limit lots"), 2));
  CHECK(exited_with(run_on("--count 1", "weft worker --scheduler-file f --gpus 3"), 1));
  CHECK_THAT(run_on("--count 1", "WEFT_GPUS=none arc_sum 1").errors, ContainsSubstring("no GPU"));
}

TEST_CASE("weft doctor finds a GPU that fails only under a burn") {
  const std::string node = "--count 2 --memory 64 --faulty 1 --fault memory";
  const CommandOutput quick = run_on(node, "weft doctor --json");
  CHECK(quick.succeeded());
  CHECK(Json::parse(quick.output)["gpus"].size() == 2);
  const CommandOutput burned = run_on(node, "weft doctor --burn 100ms");
  CHECK(exited_with(burned, 1));
  CHECK_THAT(burned.output, ContainsSubstring("GPU-fa4e0001"));
}

TEST_CASE("the GPU benchmark checks its answers") {
  const CommandOutput run = run_on("--count 1", "weft_gpu_bench 20 5");
  CHECK(run.succeeded());
  CHECK_THAT(run.output, ContainsSubstring("ordinary host"));
}

TEST_CASE("a CUDA project builds against the installed weft::cuda") {
  const CommandOutput run = run_on("--count 1", "set -e; export CUDACXX=" NVCC " CUDAHOSTCXX=" HOST_COMPILER
                                                " cmake=" CMAKE " build=" PROGRAMS "/.. project=" SOURCES
                                                "/tests/e2e/gpu_cluster/consumer"
                                                R"(
    if command -v ninja; then export CMAKE_GENERATOR=Ninja; fi
    $cmake --install "$build" --prefix prefix >/dev/null
    $cmake -S "$project" -B . -DCMAKE_PREFIX_PATH="$PWD/prefix"
    $cmake --build .
    ./app)");
  CHECK_THAT(run.output, ContainsSubstring("the last letter is w"));
}

TEST_CASE("weft slurm gives each GPU of its job a worker") {
  const auto run = run_in_slurm(
      "--count 4",
      "weft slurm --queue gpu --gres gpu:a100:2 --cores 2 --jobs 1 --device-memory-limit 20MiB -- arc_sum 8");
  if (!run) return;
  CHECK(run->succeeded());
  CHECK_THAT(run->output, ContainsSubstring("The mean is 1.57") && ContainsSubstring("from 2 workers"));
}

TEST_CASE("the example's sbatch file runs on Slurm") {
  const auto run = run_job("--count 4", example_job);
  if (!run) return;
  CHECK(run->succeeded());
  CHECK_THAT(run->output, ContainsSubstring("The mean is 1.57") && ContainsSubstring("from 4 workers"));
}

TEST_CASE("the array example's job script runs on four GPUs") {
  const auto run = run_job("--count 4", SOURCES "/examples/array_job.sbatch " PROGRAMS "/array_job 200");
  if (!run) return;
  CHECK(run->succeeded());
  CHECK_THAT(run->output, ContainsSubstring("200 rows, with the mean 3139.6"));
}

TEST_CASE("ranks of mpirun that all see four GPUs take one each and go on past a bad one") {
  const auto run = run_job("--count 4 --faulty 3",
                           "-p gpu -n4 -c3 --gpus-per-task=a100:1 --wrap \"WEFT_INTERFACE=ib0 mpirun arc_sum 8\"");
  if (!run) return;
  CHECK(run->succeeded());
  CHECK_THAT(run->output, ContainsSubstring("from 4 workers") && ContainsSubstring("UUID:   GPU-fa4e0003"));
}

TEST_CASE("a job whose ranks each have a bad GPU fails and says what to do") {
  const auto run = run_job("--count 4 --faulty 0,1,2,3", example_job);
  if (!run) return;
  CHECK_FALSE(run->succeeded());
  CHECK_THAT(run->output, ContainsSubstring("no rank has a GPU that works") && ContainsSubstring("--exclude=gn1"));
}

TEST_CASE("a run goes on without a node whose only GPU is bad") {
  // Slurm allocates GPU 0 on both nodes, and on each node the GPU whose number equals the rank is faulty.
  const auto run = run_job(
      "--count 4",
      R"(-p gpu -N2 --ntasks-per-node=1 --gres=gpu:a100:1 --wrap "WEFT_INTERFACE=ib0 srun bash -c \"WEFT_FAKE_GPU_FAULTY=\\\$SLURM_PROCID arc_sum 8\"")");
  if (!run) return;
  CHECK(run->succeeded());
  CHECK_THAT(run->output, ContainsSubstring("The mean is 1.57") && ContainsSubstring("UUID:   GPU-fa4e0000"));
}

TEST_CASE("a worker rank of srun whose GPU is bad does not go on with its CPUs") {
  const auto run =
      run_job("--count 4 --faulty 0,1,2,3",
              "-p gpu -n2 --wrap \"srun --gpus-per-task=1 weft worker --scheduler-file none.json\" --gpus-per-task=1");
  if (!run) return;
  CHECK_FALSE(run->succeeded());
  CHECK_THAT(run->output, ContainsSubstring("--exclude=gn1"));
}

TEST_CASE("a task that asks for two GPUs fails at once, and submit says so") {
  if (!on_fake_node("--count 2")) return;
  const ScratchFolder folder;
  const e2e::CapturedErrors errors{folder.path() / "errors"};
  const weft::Client client = start({});
  const auto input = client.submit([](const e2e::Tally& released) { return released.await(), std::uint64_t{1}; },
                                   e2e::Tally{folder.path() / "released"});
  const auto refused = client.with({.gpus = 2}).submit(make_words, input, 1);
  CHECK(errors.count("run a gang of 2") == 1);
  CHECK_THAT(e2e::error_of<weft::Unschedulable>(refused),
             ContainsSubstring("make_words asks for 2 GPUs") && ContainsSubstring("gang"));
  e2e::Tally{folder.path() / "released"}.add();
  CHECK(client.with({.gpus = 2}).with({.gpus = 1}).submit(make_words, input, 1).get().size() == 1);
}

TEST_CASE("the use of a GPU is unknown, and not 0%, where NVML does not say") {
  if (!(on_fake_node("--count 1") || on_fake_node("--count 1 --mig 1"))) return;
  const weft::Client client = start({.worker_ttl = "5s", .nworkers = 1});
  Json gpu;
  e2e::wait_until("the GPU has been measured", [&] {
    gpu = Json::parse(client.scheduler_info())["workers"][0]["gpu"];
    return gpu["memory_total"] != 0;
  });
  CHECK(gpu["utilization"] == (gpu["uuid"].get<std::string>().starts_with("MIG") ? Json{} : Json(0)));
}

TEST_CASE("an MPS server that is not ready is waited for, and its errors quarantine no GPU") {
  CHECK(run_on("--count 1 --mps-errors 807,807", "arc_sum 1").succeeded());
  for (const char* error : {"806", "808", "809"}) {
    const Json gpu =
        Json::parse(run_on(fmt::format("--count 1 --mps-errors {}", error), "weft doctor --json").output)["gpus"][0];
    CHECK(gpu["health"] == "untested");
    CHECK_THAT(gpu["reason"].get<std::string>(), ContainsSubstring("MPS"));
  }
}

TEST_CASE("a worker on a shared GPU takes memory by its job's share") {
  if (!on_fake_node("--count 1 --memory 100")) return;
  ::setenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "25", 1);
  const weft::Client client = start({.nworkers = 1, .gpus = "0"});
  CHECK_NOTHROW(client.with({.gpu_memory = 20 << 20}).submit(make_words, 1, 1).get());
  CHECK_THROWS_AS(client.with({.gpu_memory = 21 << 20}).submit(make_words, 1, 1).get(), weft::Unschedulable);
}

TEST_CASE("nvcc builds a program with the static CUDA runtime, and a library's own runtime is watched too") {
  const CommandOutput run =
      run_on("--count 1", "nvcc='" NVCC " -ccbin " HOST_COMPILER "' cmake=" CMAKE " build=" PROGRAMS
                          "/.. fakes=" FAKE_LIBRARIES " " SOURCES "/tests/e2e/gpu_cluster/consumer/static.sh");
  CHECK_THAT(run.output, ContainsSubstring("the last letter is w") && ContainsSubstring("cudaErrorInvalidDevice"));
}

TEST_CASE("the bundle's one command goes on past a peer that hangs or is missing") {
  const CommandOutput run = run_on("--count 1", "set -e; programs=" PROGRAMS " bench=" SOURCES
                                                "/bench/gpu"
                                                R"(
    cp "$bench"/{run.py,peers.py} . && ln -s "$programs" bin
    echo 'raise ModuleNotFoundError("cupy")' >cupy.py
    echo 'import signal; signal.pause()' >jax.py
    weft_gpu_arrays 10 64 sum32 >/dev/null  # So that the limit is not spent on compiling.
    ./run.py --side 64 --limit 5 sum32)");
  CHECK(run.succeeded());
  CHECK_THAT(run.output, Catch::Matchers::Matches(R"([\s\S]*sum32 +[\d.]+ ms +hung +not installed[\s\S]*)"));
}
