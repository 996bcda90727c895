#include "worker/gpu/discovery/discovery.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/support/scratch_folder.hpp"
#include "tests/unit/worker/gpu/on_fakes/fake_node.hpp"
#include "tests/unit/worker/gpu/variables.hpp"
#include "worker/gpu/discovery/doctor.hpp"
#include "worker/gpu/driver/context.hpp"

using namespace weft::detail;
using namespace weft::detail::gpu;
using namespace std::chrono_literals;

namespace {

constexpr const char* job_with_two_gpus =
    "SLURM_JOB_ID=7 SLURMD_NODENAME=gn1 SLURM_JOB_GPUS=0,1 CUDA_VISIBLE_DEVICES=0,1";

Prober prober(std::string_view settings = "") {
  return {{this_program(), {"probe"}, variables(settings, current_environment())}};
}

/// Returns the numbers of the fake GPUs, which are part of their UUIDs.
std::string numbers(const std::vector<GpuInfo>& gpus) {
  std::string text;
  for (const GpuInfo& gpu : gpus) text += gpu.uuid.at(11);
  return text;
}

Discovery discover(const Prober& gpu_prober, const DiscoveryOptions& options) {
  return discover(gpu_prober, granted_by(gpu_prober.command.environment, options.rank.count), options);
}

DiscoveryOptions as_rank(int index, int count) {
  return {.rank = {index, count}, .launch = std::to_string(::getpid())};
}

}  // namespace

TEST_CASE("GPUs are matched by UUID when CUDA and NVML count differently") {
  if (!on_fake_node("--count 3 --reverse-cuda --pci 0000:1a:00.0,0000:3D:00.0,0000:b2:00.0")) return;
  const Discovery all = discover(prober(), {});
  REQUIRE(numbers(all.gpus) == "012");
  CHECK(all.gpus[1].pci_bus_id == "0000:3d:00.0");
  CHECK(all.gpus[1].memory_bytes == std::uint64_t{4} << 30);
  CHECK(all.warnings.empty());
  CHECK(numbers(discover(prober("CUDA_VISIBLE_DEVICES=0"), {}).gpus) == "2");
  CHECK(numbers(discover(prober("CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID"), {}).gpus) == "0");
  CHECK(numbers(discover(prober("CUDA_VISIBLE_DEVICES=GPU-fa4e0001"), {}).gpus) == "1");
  CHECK(discover(prober("CUDA_VISIBLE_DEVICES=NoDevFiles"), {}).gpus.empty());
}

TEST_CASE("each MIG slice is a GPU with its parent's locality") {
  if (!on_fake_node("--count 2 --mig 2")) return;
  CHECK(numbers(discover(prober(), {}).gpus) == "0011");
  const Discovery two = discover(prober("CUDA_VISIBLE_DEVICES=MIG-fa4e0101,MIG-fa4e0201"), {});
  REQUIRE(numbers(two.gpus) == "11");
  CHECK(two.gpus[0].uuid != two.gpus[1].uuid);
  CHECK(two.gpus[1].is_slice());
  CHECK(two.gpus[1].pci_bus_id == "0000:41:00.0");
}

TEST_CASE("a GPU behind a cgroup is found by what it is and not by its number") {
  if (!on_fake_node("--count 4 --confine 2")) return;
  const Discovery found = discover(
      prober("SLURM_JOB_ID=7 SLURMD_NODENAME=gn1 SLURM_STEP_ID=0 SLURM_STEP_GPUS=2 CUDA_VISIBLE_DEVICES=0"), {});
  CHECK(numbers(found.gpus) == "2");
  CHECK(found.warnings.empty());
}

TEST_CASE("a broken GPU is quarantined and the other carries on") {
  const std::map<std::string, std::string> symptoms{{"unavailable", "busy or unavailable"},
                                                    {"wrong", "wrong result"},
                                                    {"hung", "hung"},
                                                    {"crash", "SIGABRT"},
                                                    {"no-start", "starting CUDA"}};
  bool inside = false;
  for (const auto& [fault, symptom] : symptoms) inside = on_fake_node("--count 2 --faulty 1 --fault " + fault);
  if (!inside) return;
  const std::string fault = environment_variable("WEFT_FAKE_GPU_FAULT").value_or("");
  Prober gpu_prober = prober(job_with_two_gpus);
  if (fault == "hung") gpu_prober.timeout = 3s;
  const Discovery found = discover(gpu_prober, {});
  CHECK(numbers(found.gpus) == "0");
  CHECK_FALSE(found.refused);
  REQUIRE(found.quarantined.size() == 1);
  for (const char* fact : {"--exclude=gn1", "Fake GPU", "GPU-fa4e0001", "0000:41:00.0", "1320000000001",
                           "92.00.00.00.01", symptoms.at(fault).c_str()}) {
    CHECK_THAT(found.quarantined[0].report(), ContainsSubstring(fact));
  }
}

TEST_CASE("a job whose GPUs are all broken is refused") {
  if (!on_fake_node("--count 3 --faulty 0,1")) return;
  for (const DiscoveryOptions& options : {DiscoveryOptions{}, as_rank(1, 2)}) {
    const Discovery found = discover(prober(job_with_two_gpus), options);
    CHECK(found.refused);
    CHECK_THAT(found.why_none, ContainsSubstring("--exclude=gn1") && ContainsSubstring("busy or unavailable"));
  }
  CHECK_FALSE(discover(prober("CUDA_VISIBLE_DEVICES=0"), {}).refused);

  const Discovery faulty_rank =
      discover(prober("SLURM_JOB_ID=7 SLURMD_NODENAME=gn1 SLURM_JOB_GPUS=1,2 CUDA_VISIBLE_DEVICES=1,2"), as_rank(0, 2));
  CHECK(faulty_rank.quarantined.size() == 1);
  CHECK_FALSE(faulty_rank.refused);
}

TEST_CASE("ranks that cannot tell what the others see neither double up nor leave a GPU idle") {
  if (!on_fake_node("--count 4")) return;
  const auto of_two_ranks = [](const char* first_sees, const char* second_sees) {
    const Discovery first = discover(prober(fmt::format("CUDA_VISIBLE_DEVICES={}", first_sees)), as_rank(0, 2));
    const Discovery second = discover(prober(fmt::format("CUDA_VISIBLE_DEVICES={}", second_sees)), as_rank(1, 2));
    std::string all = numbers(first.gpus) + numbers(second.gpus);
    std::ranges::sort(all);
    return all;
  };
  CHECK(of_two_ranks("0", "0") == "0");
  CHECK(of_two_ranks("0", "1") == "01");
  CHECK(of_two_ranks("2,3", "2,3") == "23");
  CHECK(of_two_ranks("0,1", "2,3") == "0123");
}

TEST_CASE("a driver that is too old is not a bad GPU") {
  if (!on_fake_node("--count 2 --driver 11.8")) return;
  const Discovery found = discover(prober(job_with_two_gpus), {});
  CHECK(found.refused);
  CHECK(found.quarantined.empty());
  CHECK_THAT(found.why_none, ContainsSubstring("driver is too old") && ContainsSubstring("CUDA 11.8"));
  CHECK_THAT(joined(discover(prober(), {}).warnings), ContainsSubstring("driver is too old"));
  CHECK(doctor(prober()).fault);
}

TEST_CASE("a program that never serves the probe is not a bad GPU") {
  if (!on_fake_node("--count 1")) return;
  const Prober never_serves{{"sh", {"sh", "-c", "echo usage >&2; exit 2"}}};
  const Health health = never_serves.check(prober().survey().gpus).at(0);
  CHECK(health.status == HealthStatus::untested);
  CHECK_THAT(health.reason, ContainsSubstring("weft::init first") && ContainsSubstring("usage"));

  const Prober prints_first{{"sh", {"sh", "-c", "printf 'no line end'; exec \"$0\"", this_program()}}};
  CHECK(discover(prints_first, {}).gpus.size() == 1);
}

TEST_CASE("in exclusive mode the probe releases the GPU and a second user is told the mode") {
  if (!on_fake_node("--count 2 --exclusive --faulty 1")) return;
  const Discovery first = discover(prober(), {});
  REQUIRE(numbers(first.gpus) == "0");
  CHECK(first.quarantined.size() == 1);
  const Context worker{first.gpus[0].uuid};
  const Discovery second = discover(prober(), {.request = Request::parse("0")});
  CHECK(second.refused);
  CHECK(second.quarantined.empty());
  CHECK_THAT(second.why_none, ContainsSubstring("exclusive-process mode"));
}

TEST_CASE("a second probe finds a GPU that has become faulty") {
  if (!on_fake_node("--count 1 --faulty 0 --sick-after 1")) return;
  const std::vector<GpuInfo> gpus = discover(prober(), {}).gpus;
  REQUIRE(gpus.size() == 1);
  CHECK(prober().check(gpus).at(0).status == HealthStatus::faulty);
}

TEST_CASE("scontrol tells salloc's shell which GPUs the job has") {
  if (!on_fake_node("--count 1")) return;
  const ScratchFolder folder;
  folder.write_script(
      "scontrol", R"(test "$*" = "--details show job 7" && echo "  Nodes=gn1 CPU_IDs=0 Mem=1 GRES=gpu:2(IDX:0-1) ")");
  const std::string path = folder.path().string() + ':' + environment_variable("PATH").value_or("");
  ::setenv("PATH", path.c_str(), 1);
  const Diagnosis diagnosis = doctor(prober("SLURM_JOB_ID=7 SLURM_JOB_NODELIST=gn1"));
  CHECK(diagnosis.fault);
  CHECK_THAT(diagnosis.text, ContainsSubstring("srun --gres=gpu:2 PROGRAM"));
}

TEST_CASE("doctor shows each GPU and a burn finds what the quick check misses") {
  if (!on_fake_node("--count 3 --memory 8 --faulty 1 --fault memory")) return;
  ::setenv("HWLOC_XMLFILE", TOPOLOGIES "/zen2-4xa100.xml", 1);
  const Diagnosis quick = doctor(prober(job_with_two_gpus));
  CHECK_FALSE(quick.fault);
  CHECK_THAT(quick.text,
             ContainsSubstring("job 7, on gn1") && ContainsSubstring("near CPUs 48-63") && ContainsSubstring("lo: "));

  const Diagnosis burned = doctor(prober(job_with_two_gpus), 200ms);
  CHECK(burned.fault);
  const auto json = nlohmann::json::parse(burned.json);
  CHECK(json["gpus"][0]["health"] == "healthy");
  CHECK(json["gpus"][0]["burn"]["bytes"] >= 1 << 20);
  CHECK(json["gpus"][1]["health"] == "faulty");
  CHECK(json["gpus"][2]["health"] == "not ours");
  CHECK(json["memory"]["limit"] > 0);
  REQUIRE(json["faults"].size() == 1);
  CHECK_THAT(json["faults"][0].get<std::string>(), ContainsSubstring("words differ"));
}

TEST_CASE("a program linked with the real runtime runs on the stand-ins") {
  Command command = with_fake_gpus("--count 3", USER_PROGRAM);
  command.environment["CUDA_VISIBLE_DEVICES"] = "2,0";
  const CommandOutput run = run_captured(command, 60s);
  CHECK(run.errors.empty());
  CHECK(run.output ==
        "2 devices; device 0 is on bus 81\nbefore the gate opens: cudaErrorNotReady\n0 wrong words\n"
        "after a bad kernel: cudaErrorIllegalAddress, then cudaErrorIllegalAddress\n");
}

TEST_CASE("with-fake-gpus refuses wrong usage") {
  for (const char* options :
       {"", "--count x", "--count 2 --faulty 2", "--count 2 --pci 0000:01:00.0", "--count 1 --what"}) {
    const CommandOutput run = run_captured(with_fake_gpus(options, "true"), 60s);
    CHECK(run.wait_status == 2 << 8);
    CHECK_THAT(run.errors, ContainsSubstring("See --help"));
  }
}
