// The mean of arcsin(x) + arccos(y) over random x and y, on every GPU of the job. Each chunk is made on a GPU by one
// task and summed there by the next.
//
//     arc_sum [CHUNKS]

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>
#include <numeric>
#include <vector>

#include <weft/cuda.hpp>

#include "arc_kernels.hpp"

constexpr std::uint64_t pairs_per_chunk = 1 << 20;

weft::DeviceBuffer<double> make_chunk(std::uint64_t chunk) {
  weft::DeviceBuffer<double> pairs{2 * pairs_per_chunk};
  launch_random(pairs.data(), pairs.size(), chunk * pairs.size(), weft::this_task::stream());
  return pairs;  // No need to synchronise: the task is done when its stream is idle.
}
WEFT_TASK(make_chunk);

double sum_chunk(const weft::DeviceBuffer<double>& pairs) {
  weft::DeviceBuffer<double> sums{partial_sums};
  launch_arc_sum(pairs.data(), pairs.size() / 2, sums.data(), weft::this_task::stream());
  const std::vector<double> on_host = sums.to_host();
  return std::accumulate(on_host.begin(), on_host.end(), 0.0);
}
WEFT_TASK(sum_chunk);

int main(int argc, char** argv) try {
  const weft::Client gpus = weft::init(argc, argv).with({.gpus = 1});
  const std::uint64_t chunks = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1000;

  std::vector<weft::Future<double>> parts;
  parts.reserve(chunks);
  for (std::uint64_t chunk = 0; chunk < chunks; ++chunk)
    parts.push_back(gpus.submit(sum_chunk, gpus.submit(make_chunk, chunk)));
  const std::vector<double> sums = gpus.gather(parts);
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(chunks * pairs_per_chunk);

  std::cout << "The mean is " << mean << ", from " << gpus.workers().size() << " workers. It should be near pi/2.\n";
  return std::abs(mean - std::numbers::pi / 2) < 0.01 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "arc_sum: " << error.what() << '\n';
  return 1;
}
