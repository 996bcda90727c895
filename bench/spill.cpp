// `spill`: `size` MiB of results on two workers of 256 MiB, all held at once and then used.

#include <unistd.h>

#include <fstream>
#include <numeric>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr long mebibyte = 1 << 20;
constexpr long part_mebibytes = 16;
constexpr long part_elements = part_mebibytes * mebibyte / static_cast<long>(sizeof(long));

std::vector<long> make_part(long index) {
  std::vector<long> part(part_elements);
  std::iota(part.begin(), part.end(), index * part_elements);
  return part;
}
WEFT_TASK(make_part);

long add_parts(const std::vector<long>& first, const std::vector<long>& second) {
  return std::accumulate(first.begin(), first.end(), 0L) + std::accumulate(second.begin(), second.end(), 0L);
}
WEFT_TASK(add_parts);

/// The sum of each process's own peak, as the kernel has recorded it. Sampling could miss a peak, whereas this sum
/// is an upper bound on the peak of the total.
long sum_of_peaks() {
  long kibibytes = 0;
  for (const ProcessState& process : process_tree(::getpid())) {
    std::ifstream status{"/proc/" + std::to_string(process.pid) + "/status"};
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("VmHWM:")) kibibytes += std::stol(line.substr(line.find(':') + 1));
    }
  }
  return kibibytes * 1024;
}

std::vector<int> worker_pids(const weft::Client& client) {
  std::vector<int> pids;
  for (const weft::WorkerInfo& worker : client.workers()) pids.push_back(worker.pid);
  return pids;
}

// Each part is paired with one from the other end, so about half of the pairs lie on different workers.
Result spill(const Run& run) {
  const long pairs = std::max(1L, run.size / part_mebibytes / 2);
  const std::vector<int> workers = worker_pids(run.client);
  const double start = now();
  std::vector<weft::Future<std::vector<long>>> parts;
  parts.reserve(2 * pairs);
  for (long i = 0; i < 2 * pairs; ++i) parts.push_back(run.client.submit(make_part, i));
  for (const auto& part : parts) part.wait();
  const double made = now();

  std::vector<weft::Future<long>> sums;
  sums.reserve(pairs);
  for (std::size_t i = 0; i < parts.size() / 2; ++i)
    sums.push_back(run.client.submit(add_parts, parts[i], parts[parts.size() - 1 - i]));
  const std::vector<long> answers = run.client.gather(sums);
  const double seconds = now() - start;

  const long elements = 2 * pairs * part_elements;
  const bool correct = std::ranges::count(answers, (elements - 1) * part_elements) == pairs;
  Result result{3 * pairs, seconds, static_cast<double>(elements) * sizeof(long) / seconds / 1e9, "GB/s",
                correct && worker_pids(run.client) == workers};
  result.extra["seconds_to_make"] = made - start;
  result.extra["sum_of_peaks_mib"] = sum_of_peaks() / mebibyte;
  return result;
}

const Registration registration{
    {"spill", 4096, spill, true, [](weft::Options& options) { options.memory_limit = "256MiB"; }}};

}  // namespace
}  // namespace bench
