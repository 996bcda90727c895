// weft's side of the GPU array workloads, which docs/performance.md describes. peers.py has the other libraries' side.
// It prints one line for each workload: "weft", the workload, its median time in seconds, and its answer.
//
//     weft_gpu_arrays N SIDE [WORKLOAD...]

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <weft/array.hpp>

namespace {

namespace wa = weft::array;

class Workloads {
 public:
  Workloads(weft::Client client, long n, long side) : client_{std::move(client)}, n_{n}, side_{side} {}

  /// The first run stores the inputs and compiles the kernels, so it is not timed, here or for the peers.
  void measure(const std::string& name) {
    const bool is_long = name == "arcs" && n_ > 30'000;
    if (is_long) first_element(arcs(1000));
    const wa::Array result = expression(name);
    if (!is_long) first_element(result);
    std::vector<double> times(is_long ? 1 : 5);
    double answer = 0;
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      answer = first_element(result);
      time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    if (name == "arcs") answer /= 10.0 * static_cast<double>(n_);
    std::ranges::sort(times);
    std::printf("weft %s %.6f %.6f\n", name.c_str(), times[times.size() / 2], answer);
    std::fflush(stdout);
  }

 private:
  static wa::Array arcs(long n) {
    const wa::Shape shape{n, n, 10}, chunks{n / 10, n / 10, 5};
    return (arcsin(wa::random(shape, chunks, 1)) + arccos(wa::random(shape, chunks, 2))).sum({1, 2});
  }

  wa::Array expression(const std::string& name) {
    if (name == "arcs") return arcs(n_);
    if (name == "sum32") return stored(5, wa::DType::float32).mean();
    if (name == "softplus32") {
      const wa::Array f = stored(5, wa::DType::float32);
      return (log1p(exp(f * 4.0 - 2.0)) * tanh(f)).mean();
    }
    const wa::Array x = stored(3, wa::DType::float64);
    if (name == "dot") return (x * stored(4, wa::DType::float64)).mean();
    if (name == "columns") return x.var({0});
    if (name == "transposed") return (x * x.transpose()).mean();
    if (name != "smooth") throw std::invalid_argument{"there is no workload " + name};
    const wa::Slice in{1, -1}, before{0, -2}, after{2, side_};
    const wa::Array around =
        x.slice({before, in}) + x.slice({after, in}) + x.slice({in, before}) + x.slice({in, after});
    return abs(around * 0.25 - x.slice({in, in})).mean();
  }

  wa::Array stored(int seed, wa::DType dtype) {
    if (!stored_.contains(seed))
      stored_.emplace(seed, wa::random({side_, side_}, {side_ / 8, side_}, seed).astype(dtype).persist(client_));
    return stored_.at(seed);
  }

  double first_element(const wa::Array& array) {
    const wa::Block block = array.compute(client_);
    return block.dtype() == wa::DType::float32 ? block.values<float>()[0] : block.values<double>()[0];
  }

  weft::Client client_;
  long n_;
  long side_;
  std::map<int, wa::Array> stored_;
};

}  // namespace

int main(int argc, char** argv) try {
  // The peers use one GPU too.
  const weft::Client client = weft::init(argc, argv, {.nworkers = 1, .gpus = "0"});
  const auto number = [&](int i) { return i < argc ? std::strtol(argv[i], nullptr, 10) : 0; };
  if (number(1) < 10 || number(2) < 8) throw std::invalid_argument{"give N, at least 10, and SIDE, at least 8"};
  std::vector<std::string> names(argv + 3, argv + argc);
  if (names.empty()) names = {"arcs", "dot", "sum32", "columns", "transposed", "smooth", "softplus32"};
  Workloads workloads{client, number(1), number(2)};
  for (const std::string& name : names) workloads.measure(name);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft_gpu_arrays: %s\n", error.what());
  return 1;
}
