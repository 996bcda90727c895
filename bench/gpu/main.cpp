// Measures GPU tasks and copies against bare CUDA calls in the same worker. It exits 1 only on a wrong answer.
//
//     weft_gpu_bench [TASKS [MEBIBYTES]]

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include <weft/cuda.hpp>

#include "bench/gpu/empty_kernel.hpp"

namespace {

void check_cuda(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error{cudaGetErrorString(result)};
}

/// The median time of five runs, after one run to warm up.
template <class Work>
double seconds_for(Work work) {
  work();
  std::vector<double> times(5);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void empty_task(int) { launch_empty_kernel(weft::this_task::stream()); }
WEFT_TASK(empty_task);

double bare_launches(int count) {
  return seconds_for([count, stream = weft::this_task::stream()] {
    for (int i = 0; i < count; ++i) {
      launch_empty_kernel(stream);
      check_cuda(cudaStreamSynchronize(stream));
    }
  });
}
WEFT_TASK(bare_launches);

struct CopyTimes {
  double up = 0;
  double down = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(up, down);
  }
};

CopyTimes buffer_copies(std::span<char> host) {
  std::ranges::fill(host, 'w');
  weft::DeviceBuffer<char> buffer;
  const double up = seconds_for([&] { buffer = weft::DeviceBuffer<char>{host}; });
  std::ranges::fill(host, 0);
  const double down = seconds_for([&] { buffer.copy_to(host); });
  if (!std::ranges::all_of(host, [](char c) { return c == 'w'; })) throw std::runtime_error{"a copy changed its bytes"};
  return {up, down};
}

/// Times three kinds of copy: bare CUDA with pinned memory, then DeviceBuffer with pinned and with ordinary memory.
std::vector<CopyTimes> copies(std::size_t bytes) {
  void* pinned = nullptr;
  check_cuda(cudaMallocHost(&pinned, bytes));
  const std::unique_ptr<void, cudaError_t (*)(void*)> owner{pinned, cudaFreeHost};
  weft::DeviceBuffer<char> on_device{bytes};
  const auto bare = [bytes, stream = weft::this_task::stream()](void* to, const void* from, cudaMemcpyKind kind) {
    return seconds_for([&] {
      check_cuda(cudaMemcpyAsync(to, from, bytes, kind, stream));
      check_cuda(cudaStreamSynchronize(stream));
    });
  };
  std::vector<char> ordinary(bytes);
  return {
      {bare(on_device.data(), pinned, cudaMemcpyHostToDevice), bare(pinned, on_device.data(), cudaMemcpyDeviceToHost)},
      buffer_copies({static_cast<char*>(pinned), bytes}),
      buffer_copies(ordinary)};
}
WEFT_TASK(copies);

const char* verdict(bool met) { return met ? "met" : "MISSED"; }

void report_tasks(const weft::Client& gpu, int count) {
  const std::vector<int> inputs(count);
  const double bare = gpu.submit(bare_launches, count).get() * 1e6 / count;
  const double queued = seconds_for([&] { gpu.gather(gpu.map(empty_task, inputs)); }) * 1e6 / count;
  const auto one_by_one = [&] {
    for (const int input : inputs) gpu.submit(empty_task, input).get();
  };
  std::printf("bare launch and synchronise  %8.1f us\n", bare);
  std::printf("empty GPU task, of many      %8.1f us  (target: within 30 us of bare, %s)\n", queued,
              verdict(queued - bare <= 30));
  std::printf("empty GPU task, round trip   %8.1f us\n", seconds_for(one_by_one) * 1e6 / count);
}

void report_copies(const weft::Client& gpu, std::size_t bytes) {
  const std::vector<CopyTimes> times = gpu.submit(copies, bytes).get();
  const double gigabytes = static_cast<double>(bytes) / 1e9;
  const auto line = [&](const char* name, const CopyTimes& time) {
    std::printf("%-28s %8.1f GB/s up, %.1f GB/s down", name, gigabytes / time.up, gigabytes / time.down);
    const double share = std::min(times[0].up / time.up, times[0].down / time.down);
    if (&time != times.data()) std::printf("  (%.0f%% of bare; target 80%%, %s)", 100 * share, verdict(share >= 0.8));
    std::printf("\n");
  };
  line("bare pinned copy", times[0]);
  line("DeviceBuffer, pinned host", times[1]);
  line("DeviceBuffer, ordinary host", times[2]);
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::Client client = weft::init(argc, argv, {.gpus = "0"});
  const auto argument = [&](int i, long fallback) {
    return argc > i ? std::clamp(std::strtol(argv[i], nullptr, 10), 1L, 1L << 24) : fallback;
  };
  const weft::Client gpu = client.with({.gpus = 1});
  report_tasks(gpu, static_cast<int>(argument(1, 5000)));
  report_copies(gpu, static_cast<std::size_t>(argument(2, 256)) << 20);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft_gpu_bench: %s\n", error.what());
  return 1;
}
