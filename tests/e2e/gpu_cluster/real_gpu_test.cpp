// Cases for a real GPU, which are skipped without one. fake_node_test.cpp also runs them on stand-ins.

#include <atomic>
#include <thread>

#include "tests/e2e/gpu_cluster/tasks.hpp"
#include "tests/e2e/support/queries.hpp"
#include "tests/e2e/support/waiting.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace {

std::uintptr_t address_of(const Words& words) { return reinterpret_cast<std::uintptr_t>(words.data()); }
WEFT_TASK(address_of);

std::atomic<int> work_done = 0;

std::size_t free_bytes() {
  std::size_t free = 0, total = 0;
  cudaMemGetInfo(&free, &total);
  return free;
}
WEFT_TASK(free_bytes);

bool can_allocate(std::size_t bytes) {
  void* memory = nullptr;
  return free_bytes() >= bytes && cudaMalloc(&memory, bytes) == cudaSuccess && cudaFree(memory) == cudaSuccess;
}
WEFT_TASK(can_allocate);

std::uint64_t pool_bytes_in_use() {
  cudaMemPool_t pool = nullptr;
  if (cudaDeviceGetDefaultMemPool(&pool, 0) != cudaSuccess) {
    cudaGetLastError();
    return -free_bytes();  // Callers use only the difference between two readings.
  }
  std::uint64_t bytes = 0;
  cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &bytes);
  return bytes;
}

using e2e::error_of;

}  // namespace

TEST_CASE("a DeviceBuffer stays on the GPU and reaches the client and CPU workers", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client client = start({.nworkers = 2, .gpus = "0"});
  const weft::Client gpu = client.with({.gpus = 1});
  for (const std::uint64_t count : {std::uint64_t{0}, std::uint64_t{3}, std::uint64_t{1000}, 3 * mebiword + 1}) {
    CAPTURE(count);
    const auto words = gpu.submit(make_words, count, 7);
    CHECK(gpu.submit(wrong_on_device, words, 7).get() == 0);
    const std::vector<std::uint32_t> here = words.get().to_host();
    CHECK(here.size() == count);
    CHECK(wrong_words(here, 7) == 0);
    const auto wrong_on_host = [](const Words& each) { return wrong_words(each.to_host(), 7); };
    CHECK(client.with({.workers = {"worker-1"}}).submit(wrong_on_host, words).get() == 0);
    CHECK(gpu.submit(wrong_on_device, Words{here}, 7).get() == 0);
  }

  const auto made = gpu.submit([] {
    Words words = make_words(mebiword, 1);
    return std::pair{address_of(words), std::move(words)};
  });
  CHECK(gpu.submit([](const std::pair<std::uintptr_t, Words>& each) { return each.first == address_of(each.second); },
                   made)
            .get());
}

TEST_CASE("writing to an input leaves the stored result as it was", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client gpu = start({.gpus = "0"}).with({.gpus = 1});
  const auto overwrite = [](Words words, std::uint64_t count) {
    launch_fill(words.data(), {count, 2, 1}, 256, weft::this_task::stream());
    return words;
  };
  const auto first = gpu.submit(make_words, mebiword, 1);
  CHECK(gpu.submit(wrong_on_device, gpu.submit(overwrite, first, mebiword), 2).get() == 0);
  CHECK(gpu.submit(wrong_on_device, gpu.submit(overwrite, first, 100), 1).get() == 100);
  CHECK(gpu.submit(wrong_on_device, first, 1).get() == 0);
}

TEST_CASE("the readers of a scattered buffer share one copy on the GPU", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client gpu = start({.nworkers = 1, .gpus = "0"}).with({.gpus = 1});
  const auto scattered = gpu.scatter(gpu.submit(make_words, mebiword, 3).get());
  const auto share = [](const Words& one, const Words& other) { return one.data() == other.data(); };
  CHECK(gpu.submit(share, scattered, scattered).get());
  const auto overwrite = [](Words words) {
    static_cast<void>(std::as_const(words).data());
    launch_fill(words.data(), {words.size(), 9, 1}, 256, weft::this_task::stream());
  };
  gpu.submit(overwrite, scattered).get();
  CHECK(gpu.submit(wrong_on_device, scattered, 3).get() == 0);
}

TEST_CASE("a GPU task passes a DeviceBuffer to its child", "[gpu]") {
  if (!has_gpu()) return;
  const auto parent = [] {
    const auto child = [](const Words& words) { return wrong_words(words.to_host(), 4); };
    return weft::get_client().submit(child, make_words(mebiword, 4)).get();
  };
  CHECK(start({.gpus = "0"}).with({.gpus = 1}).submit(parent).get() == 0);
}

TEST_CASE("results past the device memory limit come back intact", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client gpu = start({.gpus = "0", .device_memory_limit = "10MiB"}).with({.gpus = 1});
  // Together the results are larger than the stand-in GPU's memory.
  std::vector<weft::Future<Words>> all(24);
  for (std::uint32_t seed = 0; seed < all.size(); ++seed) all[seed] = gpu.submit(make_words, mebiword, seed);
  for (const auto& words : all) words.wait();
  CHECK(wrong_words(all[0].get().to_host(), 0) == 0);
  for (std::uint32_t seed = 0; seed < all.size(); ++seed)
    CHECK(gpu.submit(wrong_on_device, all[seed], seed).get() == 0);
}

TEST_CASE("a refused launch or a missing gpus option fails only its task", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client client = start({.gpus = "0"});
  const weft::Client gpu = client.with({.gpus = 1});
  const auto pid = client.workers().front().pid;
  const auto too_wide = [] { launch_fill(nullptr, {}, 4096, weft::this_task::stream()); };
  CHECK_THAT(error_of<weft::TaskFailed>(gpu.submit(too_wide)), ContainsSubstring("cudaErrorInvalid"));
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(make_words, 1, 1)), ContainsSubstring(".gpus = 1"));
  CHECK(gpu.submit(wrong_on_device, gpu.submit(make_words, 1000, 1), 1).get() == 0);
  CHECK(client.workers().front().pid == pid);
}

TEST_CASE("a sticky error on a healthy GPU is the fault of the task", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client gpu = start({.gpus = "0"}).with({.gpus = 1});
  const auto earlier = gpu.submit(make_words, mebiword, 1);
  earlier.wait();
  const auto error = error_of<weft::TaskCrashed>(gpu.submit([] { launch_illegal_address(weft::this_task::stream()); }));
  CHECK_THAT(error, ContainsSubstring("ILLEGAL_ADDRESS") && ContainsSubstring("passed a health check"));
  CHECK(gpu.submit(wrong_on_device, earlier, 1).get() == 0);
}

TEST_CASE("work on a default stream is done before its task is", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client gpu = start({.gpus = "0"}).with({.gpus = 1});
  // The words pass through a buffer that is freed, and may be read, while the kernel has yet to run.
  const auto fill_slowly = [](std::uint64_t count, bool per_thread, bool reads_back) {
    const cudaStream_t stream = per_thread ? cudaStreamPerThread : nullptr;
    Words scratch{count}, words{count};
    cudaLaunchHostFunc(
        stream, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds{50}); }, nullptr);
    launch_fill(scratch.data(), {count, 8, 1}, 256, stream);
    cudaMemcpyAsync(words.data(), scratch.data(), 4 * count, cudaMemcpyDeviceToDevice, stream);
    return reads_back ? Words{words.to_host()} : std::move(words);
  };
  const auto set_slowly = [](bool per_thread) {
    cudaLaunchHostFunc(
        per_thread ? cudaStreamPerThread : nullptr,
        [](void*) {
          std::this_thread::sleep_for(std::chrono::milliseconds{50});
          ++work_done;
        },
        nullptr);
  };
  int expected_work = 0;
  for (const bool per_thread : {false, true}) {
    for (const auto& [count, reads_back] : {std::pair{100, false}, {100'000, false}, {100'000, true}}) {
      CAPTURE(per_thread, count, reads_back);
      CHECK(wrong_words(gpu.submit(fill_slowly, count, per_thread, reads_back).get().to_host(), 8) == 0);
    }
    gpu.submit(set_slowly, per_thread).get();
    CHECK(gpu.submit([] { return work_done.load(); }).get() == ++expected_work);
  }
}

TEST_CASE("memory that buffers have freed is there for cudaMalloc", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client client = start({.nworkers = 1, .gpus = "0"});
  const weft::Client gpu = client.with({.gpus = 1});
  const std::size_t large_size = gpu.submit(free_bytes).get() / 10 * 6;
  const auto in_one_task = [](std::size_t bytes) {
    static_cast<void>(weft::DeviceBuffer<char>{bytes});
    return can_allocate(bytes);
  };
  CHECK(gpu.submit(in_one_task, large_size).get());

  gpu.submit([](std::size_t bytes) { return weft::DeviceBuffer<char>{bytes}; }, large_size).wait();
  e2e::await_task_count(client, "held", 0);
  CHECK(gpu.submit(can_allocate, large_size).get());
}

TEST_CASE("a task's inputs are uploaded while the task before it runs", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client gpu = start({.nworkers = 1, .gpus = "0"}).with({.gpus = 1});
  constexpr std::uint32_t tasks = 4;
  std::vector<weft::Future<Words>> inputs;
  inputs.reserve(tasks);
  for (std::uint32_t seed = 0; seed < tasks; ++seed)
    inputs.push_back(gpu.scatter(gpu.submit(make_words, 2 * mebiword, seed).get()));
  for (const auto& input : inputs) input.wait();
  // The first task runs until the second is queued behind it. That teaches the worker that this input goes to the GPU.
  const ScratchFolder folder;
  const e2e::Tally all_submitted{folder.path() / "submitted"};
  const auto read = [](const Words& words, std::uint32_t seed, const e2e::Tally& submitted) {
    static const std::uint64_t pool_at_start = pool_bytes_in_use();
    submitted.await();
    const std::uint64_t wrong = wrong_on_device(words, seed), bytes = 4 * words.size();
    if (seed == tasks - 2)
      e2e::wait_until("the last input is there", [&] { return pool_bytes_in_use() - pool_at_start >= tasks * bytes; });
    return wrong;
  };
  e2e::await_task_count(gpu, "held", tasks);
  std::vector<weft::Future<std::uint64_t>> results;
  results.reserve(tasks);
  for (std::uint32_t seed = 0; seed < tasks; ++seed)
    results.push_back(gpu.submit(read, inputs[seed], seed, all_submitted));
  e2e::reach_every_worker(gpu);
  all_submitted.add();
  CHECK(gpu.gather(results) == std::vector<std::uint64_t>(tasks, 0));
}
