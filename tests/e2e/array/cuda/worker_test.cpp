// Tests how a worker compiles, caches and queues its array kernels, on fake GPUs.

#include "tests/e2e/array/cuda/kernel_status.hpp"
#include "tests/e2e/array/support.hpp"
#include "tests/e2e/support/captured_errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/worker/gpu/on_fakes/fake_node.hpp"

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// A kernel cache that starts empty, together with the captured standard error of the clusters that use the cache.
struct EmptyKernelCache {
  EmptyKernelCache() { ::setenv("WEFT_KERNEL_CACHE", cache.c_str(), 1); }

  ScratchFolder folder;
  fs::path cache = folder.path() / "kernels";
  e2e::CapturedErrors errors{folder.path() / "errors"};
};

/// Computes the sum of 1 to 100 on each worker in turn.
void add_on_every_worker(const weft::Client& client) {
  for (const std::string& worker : e2e::worker_names(client))
    CHECK(mismatch(e2e::on(client, worker), (arange(100, {50}) + 1).sum(), {5050L}) == no_mismatch);
}

Json status_of(const weft::Client& client) { return Json::parse(client.scheduler_info()); }

std::string doctor_output(const std::string& nvrtc) {
  weft::detail::Command command = with_fake_gpus("--count 1", WEFT_COMMAND);
  command.arguments.emplace_back("doctor");
  command.environment["WEFT_NVRTC"] = nvrtc;
  const weft::detail::CommandOutput run = run_captured(command, std::chrono::seconds{100});
  CHECK(run.succeeded());
  return run.output;
}

}  // namespace

TEST_CASE("a loop over constants, seeds and shapes compiles once") {
  if (!on_fake_node("--count 1")) return;
  const EmptyKernelCache node;
  const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
  CHECK(kernel_status(client).is_null());
  for (int i = 0; i < 6; ++i)
    CHECK(gpu_mismatch(client, (random({1000 + 333 * i}, {700}, i) * i).sum(), 1) == no_mismatch);
  const Json kernels = kernel_status(client);
  CHECK(kernels["mode"] == "compiled");
  CHECK_THAT(kernels["compiler"].get<std::string>(), ContainsSubstring("NVRTC"));
  CHECK(kernels["compiled"] == 1);
}

TEST_CASE("the next run finds its kernels on disk, unless they are damaged") {
  if (!on_fake_node("--count 1")) return;
  const EmptyKernelCache node;
  const auto kernels_of_a_run = [] {
    const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
    add_on_every_worker(client);
    const Json kernels = kernel_status(client);
    return std::pair<int, int>{kernels["compiled"], kernels["from_disk"]};
  };
  CHECK(kernels_of_a_run() == std::pair{1, 0});
  CHECK(kernels_of_a_run() == std::pair{0, 1});
  for (const fs::path& file : fs::directory_iterator{node.cache}) fs::resize_file(file, fs::file_size(file) / 2);
  CHECK(kernels_of_a_run() == std::pair{1, 0});
  CHECK(kernels_of_a_run() == std::pair{0, 1});
  CHECK(node.errors.text().empty());

  fs::permissions(node.cache, fs::perms::all);
  CHECK(kernels_of_a_run() == std::pair{1, 0});
  CHECK(node.errors.count("other users can write to") == 1);
}

TEST_CASE("without NVRTC the interpreter gives the answer, with one warning") {
  if (!on_fake_node("--count 2")) return;
  const EmptyKernelCache node;
  const bool is_chosen = GENERATE(false, true);
  ::setenv("WEFT_NVRTC", is_chosen ? "off" : "/no/such/libnvrtc.so", 1);
  const weft::Client client = e2e::start({.nworkers = 2, .gpus = "auto"});
  add_on_every_worker(client);
  CHECK(kernel_status(client)["mode"] == "interpreted");
  CHECK(status_of(client)["problems"].size() == (is_chosen ? 0 : 1));
  CHECK(node.errors.count("module load cuda") == (is_chosen ? 0 : 1));
  CHECK(node.errors.count("WEFT_NVRTC is /no/such/libnvrtc.so") == (is_chosen ? 0 : 1));
}

TEST_CASE("a kernel that disagrees with the interpreter is not used, and the user is told") {
  if (!on_fake_node("--count 1 --miscompile")) return;
  const EmptyKernelCache node;
  const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
  add_on_every_worker(client);
  // The miscompiled kernel subtracts instead of adding, which gives the right answer for the first constant, 0.
  for (const long i : {0, 1}) CHECK(mismatch(client, arange(3) + i, {i, i + 1, i + 2}) == no_mismatch);
  CHECK(mismatch(client, arange(3) * 2, {0L, 2L, 4L}) == no_mismatch);
  const Json kernels = kernel_status(client);
  CHECK(kernels["mode"] == "mixed");
  CHECK(kernels["compiled"] == 3);
  CHECK(kernels["interpreted"] == 2);
  CHECK(node.errors.count("gave a wrong result in its check") == 1);
  CHECK_THAT(status_of(client)["problems"].dump(), ContainsSubstring("wrong result"));
}

TEST_CASE("a program with more leaves than a kernel has parameters is interpreted") {
  if (!on_fake_node("--count 1")) return;
  const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
  Array total = arange(3);
  for (int i = 1; i < 200; ++i) total = total + arange(3);
  CHECK(mismatch(client, total, {0L, 200L, 400L}) == no_mismatch);
  CHECK(kernel_status(client)["interpreted"] == 1);
  CHECK(status_of(client)["problems"].empty());
}

TEST_CASE("weft doctor says whether array kernels are compiled") {
  CHECK_THAT(doctor_output(""), ContainsSubstring("array kernels are compiled by NVRTC"));
  CHECK_THAT(doctor_output("/no/such/libnvrtc.so"),
             ContainsSubstring("array kernels are interpreted") && ContainsSubstring("module load cuda"));
}

TEST_CASE("while one chunk's kernel runs, the next ones are queued, even on one slot") {
  const ScratchFolder folder;
  if (!on_fake_node("--count 1 --faulty 0 --fault hung --sick-file " + (folder.path() / "hold").string())) return;
  const std::string hold = weft::detail::environment_variable("WEFT_FAKE_GPU_SICK_FILE").value();
  const weft::Client client = e2e::start({.nworkers = 1, .nthreads = 1, .gpus = "0"});
  constexpr std::int64_t length = 100'000, chunk_bytes = length * sizeof(double);
  const auto doubled = [](std::int64_t chunks) { return random({chunks * length}, {length}, 1) * 2; };
  CHECK(gpu_mismatch(client, doubled(1), 0) == no_mismatch);
  const auto memory_used = [&] { return status_of(client)["workers"][0]["gpu"]["memory_used"].get<std::int64_t>(); };

  // While this file exists, no kernel finishes. Each chunk that has been launched holds the memory of its result.
  e2e::write_file(hold, "");
  const Array held = doubled(8).persist(client);
  e2e::wait_until("three chunks are launched", [&] { return memory_used() == 3 * chunk_bytes; });
  fs::remove(hold);
  CHECK(mismatch(client, (held == doubled(8)).all(), {true}) == no_mismatch);
}

TEST_CASE("chunks that do not fit on the GPU together take turns") {
  if (!on_fake_node("--count 1 --memory 4")) return;
  const weft::Client client = e2e::start({.nworkers = 1, .nthreads = 2, .gpus = "0"});
  const Array x = random({6, 300'000}, {1, -1}, 1).persist(client.with({.gpus = 0}));
  CHECK(gpu_mismatch(client, x.max(), 0) == no_mismatch);
}

TEST_CASE("parts of chunks that are on the GPU are sliced out there") {
  if (!on_fake_node("--count 1")) return;
  const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
  const Array on_host = random({600, 1024}, {300, -1}, 1), x = on_host.persist(client);
  CHECK(is_on_gpu(x.slice({{0, 10}}).transpose().compute(client)));
  CHECK(!is_on_gpu(x.slice({{0, 10}}).compute(client.with({.gpus = 0}))));
  const auto rise = [](const Array& y) { return (y.slice({{1, {}}}) - y.slice({{0, -1}})).max(); };
  CHECK(rise(x).compute(client).item<double>() == rise(on_host).compute(client.with({.gpus = 0})).item<double>());
  // Only the one row that reaches into the other chunk needs a slicing task.
  for (const Json& function : status_of(client)["functions"].get<std::vector<Json>>()) {
    if (function["name"] == "array.cut") CHECK(function["finished"] == 1);
  }
  CHECK_THAT(client.scheduler_info(), ContainsSubstring("array.cut"));
}

TEST_CASE("a rechunk that is too large for the GPU is made on the host") {
  if (!on_fake_node("--count 1 --memory 12")) return;
  const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
  const Array x = arange(1 << 20, {1 << 17}).persist(client);
  CHECK(x.rechunk({-1}).compute(client).values<std::int64_t>().back() == (1 << 20) - 1);
}
