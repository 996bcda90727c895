#pragma once

#include <cstdint>
#include <string>

#include <weft/cuda.hpp>

#include "tests/e2e/gpu_cluster/kernels.hpp"
#include "tests/support/skip.hpp"
#include "worker/gpu/discovery/probe.hpp"

using Words = weft::DeviceBuffer<std::uint32_t>;

inline constexpr std::uint64_t mebiword = 1 << 20;

/// Skips the test and returns false if there is none.
inline bool has_gpu() {
  static const bool found = [] {
    const auto inventory = weft::detail::gpu::Prober{{"/proc/self/exe", {"probe"}}}.survey();
    return inventory.cuda_order && !inventory.cuda_order->empty();
  }();
  if (!found) skip_without_gpu();
  return found;
}

inline Words make_words(std::uint64_t count, std::uint32_t seed) {
  Words words{count};
  launch_fill(words.data(), {count, seed, 1}, 256, weft::this_task::stream());
  return words;
}
WEFT_TASK(make_words);

inline std::uint64_t wrong_words(const std::vector<std::uint32_t>& words, std::uint32_t seed) {
  return weft::detail::gpu::count_wrong_for_thread(words.data(), {words.size(), seed, 1}, 0, 1);
}

/// Reads through the device pointer, so the words must really be on this worker's GPU.
inline std::uint64_t wrong_on_device(const Words& words, std::uint32_t seed) {
  std::vector<std::uint32_t> host(words.size());
  cudaMemcpyAsync(host.data(), words.data(), 4 * host.size(), cudaMemcpyDeviceToHost, weft::this_task::stream());
  cudaStreamSynchronize(weft::this_task::stream());
  return wrong_words(host, seed);
}
WEFT_TASK(wrong_on_device);

inline weft::Client start(const weft::Options& options) { return weft::init(0, nullptr, options); }

inline weft::Client gpu_of(const weft::Client& client, const std::string& worker) {
  return client.with({.gpus = 1, .workers = {worker}});
}
