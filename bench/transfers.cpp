// The workloads that move a large array from one worker to another.

#include <numeric>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr long elements = 1L << 25;
constexpr long reading_rounds = 5;

struct Arrival {
  bool correct = false;
  double seconds = 0;  // The time from filling the array until the consumer has read it.

  void serialize(auto& archive) { archive(correct, seconds); }
};

template <class Array>
Array produce(long first) {
  Array array(elements);
  std::iota(array.data(), array.data() + array.size(), static_cast<double>(first));
  array.data()[1] = now();
  return array;
}

template <class Array>
Arrival consume(const Array& array, long first, bool reads_all) {
  const double* values = array.data();
  bool correct =
      values[0] == static_cast<double>(first) && values[array.size() - 1] == static_cast<double>(first + elements - 1);
  if (reads_all) {
    const long expected = (elements - 2) * first + elements * (elements - 1) / 2 - 1;
    correct &= std::reduce(values + 2, values + array.size()) == static_cast<double>(expected);
  }
  return {correct, now() - values[1]};
}

using Buffer = weft::Buffer<double>;
using Vector = std::vector<double>;
WEFT_TASK(produce<Buffer>);
WEFT_TASK(produce<Vector>);
WEFT_TASK(consume<Buffer>);
WEFT_TASK(consume<Vector>);

double gigabytes_per_second(double seconds) { return sizeof(double) * elements / seconds / 1e9; }

template <class Array>
Result transfer(const Run& run) {
  const auto workers = run.client.workers();
  const weft::Client on_a = run.client.with({.workers = {workers.at(0).name}});
  const weft::Client on_b = run.client.with({.workers = {workers.at(1).name}});
  bool correct = true;
  const auto time_rounds = [&](long count, bool reads_all) {
    std::vector<double> times;
    for (long i = 0; i < count; ++i) {
      const Arrival arrival = on_b.submit(consume<Array>, on_a.submit(produce<Array>, i), i, reads_all).get();
      correct &= arrival.correct;
      times.push_back(arrival.seconds);
    }
    return times;
  };

  // The first round is reported separately, because it opens the connection and has no memory to reuse.
  const double first = time_rounds(1, false).front();
  const std::vector<double> times = time_rounds(run.size, false);
  const double read = median(time_rounds(std::min(run.size, reading_rounds), true));
  Result result{2 * run.size, std::reduce(times.begin(), times.end()), gigabytes_per_second(median(times)), "GB/s",
                correct};
  result.extra["first_round_rate"] = gigabytes_per_second(first);
  result.extra["all_read_rate"] = gigabytes_per_second(read);
  return result;
}

void over_tcp(weft::Options& options) { options.protocol = "tcp"; }
void by_ucx(weft::Options& options) { options.protocol = "ucx"; }

const Registration registrations[]{
    Workload{"transfer", 32, transfer<Buffer>}, Workload{"transfer_tcp", 32, transfer<Buffer>, true, over_tcp},
    Workload{"transfer_vector", 32, transfer<Vector>, true, over_tcp},
    Workload{"transfer_ucx", 32, transfer<Vector>, true, by_ucx},  // A Buffer would use shared memory, not UCX.
};

}  // namespace
}  // namespace bench
