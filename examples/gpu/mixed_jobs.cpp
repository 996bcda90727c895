// CPU jobs prepare data, and GPU jobs in another partition work on it. Each kind of job is submitted when tasks wait
// for it, and released when none do. If Slurm preempts a job, another takes over its work. Run this on the login node:
//
//     mixed_jobs CPU_PARTITION GPU_PARTITION [CHUNKS]

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>
#include <numeric>
#include <vector>

#include <weft/cuda.hpp>
#include <weft/slurm.hpp>

#include "arc_kernels.hpp"
#include "arc_math.hpp"

constexpr std::uint64_t pairs_per_chunk = 1 << 16;

// Each pair has the same number twice, so that arcsin(x) + arccos(y) is pi/2 for all of them.
std::vector<double> prepare(std::uint64_t chunk) {
  std::vector<double> pairs(2 * pairs_per_chunk);
  for (std::uint64_t i = 0; i < pairs.size(); ++i) pairs[i] = random_at(chunk * pairs_per_chunk + i / 2);
  return pairs;
}
WEFT_TASK(prepare);

double sum_on_gpu(const std::vector<double>& pairs) {
  const weft::DeviceBuffer<double> on_device{pairs};
  weft::DeviceBuffer<double> sums{partial_sums};
  launch_arc_sum(on_device.data(), pairs_per_chunk, sums.data(), weft::this_task::stream());
  const std::vector<double> on_host = sums.to_host();
  return std::accumulate(on_host.begin(), on_host.end(), 0.0);
}
WEFT_TASK(sum_on_gpu);

int main(int argc, char** argv) try {
  const std::uint64_t chunks = argc > 3 ? std::strtoull(argv[3], nullptr, 10) : 100;
  if (argc < 3 || chunks == 0) throw weft::Error{"usage: mixed_jobs CPU_PARTITION GPU_PARTITION [CHUNKS]"};

  weft::SlurmCluster cluster{argc, argv, {.queue = argv[1], .cores = 4, .memory = "2GiB"}};
  cluster.adapt(0, 2);
  cluster.add_pool({.queue = argv[2], .cores = 4, .memory = "8GiB", .gres = "gpu:2"}).adapt(0, 1);
  const weft::Client cpus = cluster.client();
  const weft::Client gpus = cpus.with({.gpus = 1});

  std::vector<weft::Future<double>> parts;
  parts.reserve(chunks);
  for (std::uint64_t chunk = 0; chunk < chunks; ++chunk)
    parts.push_back(gpus.submit(sum_on_gpu, cpus.submit(prepare, chunk)));
  const std::vector<double> sums = gpus.gather(parts);
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(chunks * pairs_per_chunk);

  const bool is_correct = std::abs(mean - std::numbers::pi / 2) < 1e-9;
  std::cout << "The mean is " << mean << ", which is " << (is_correct ? "correct" : "wrong") << ".\n";
  return is_correct ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "mixed_jobs: " << error.what() << '\n';
  return 1;
}
