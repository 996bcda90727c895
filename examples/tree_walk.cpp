// tree_walk [INPUTS]: tasks that submit tasks. Each input is a recursive walk of 900 tasks.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <weft/weft.hpp>

constexpr long leaves = 450;
constexpr long max_inputs = 5'000'000;  // With more inputs, the sum could overflow a long.

long node(long input, long lo, long hi) {
  if (hi - lo == 1) return input * leaves + lo;
  weft::Client client = weft::get_client();
  weft::secede();
  const long mid = (lo + hi) / 2;
  const std::vector<weft::Future<long>> parts{client.submit(node, input, lo, mid), client.submit(node, input, mid, hi)};
  const std::vector<long> sums = client.gather(parts);
  weft::rejoin();
  return sums[0] + sums[1];
}
WEFT_TASK(node);

// Waiting on a future frees the slot by itself, so secede() and rejoin() may be left out.
long walk(long input) { return weft::get_client().submit(node, input, 0, leaves).get(); }
WEFT_TASK(walk);

int main(int argc, char** argv) {
  weft::Client client = weft::init(argc, argv);
  char* rest = nullptr;
  const long inputs = argc > 1 ? std::strtol(argv[1], &rest, 10) : 5'000;
  if (argc > 2 || (rest != nullptr && *rest != '\0') || inputs < 1 || inputs > max_inputs) {
    std::fprintf(stderr, "usage: tree_walk [INPUTS], with INPUTS from 1 to %ld\n", max_inputs);
    return 2;
  }
  const long tasks = inputs * leaves * 2;
  std::printf("Inputs: %ld. Nested tasks: %ld. Workers: %zu.\n", inputs, tasks, client.workers().size());

  const auto start = std::chrono::steady_clock::now();
  std::vector<weft::Future<long>> walks;
  walks.reserve(inputs);
  for (long input = 0; input < inputs; ++input) walks.push_back(client.submit(walk, input));
  std::fflush(stdout);
  weft::progress(walks);
  long sum = 0;
  for (const long part : client.gather(walks)) sum += part;
  const double seconds = std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();

  const long expected = inputs * leaves * (inputs * leaves - 1) / 2;
  std::printf("%ld tasks in %.2f s: %.0f tasks/s.\n", tasks, seconds, static_cast<double>(tasks) / seconds);
  if (sum != expected) {
    std::printf("The sum is %ld, which is wrong: it should be %ld.\n", sum, expected);
    return 1;
  }
  std::printf("The sum is %ld, which is correct.\n", sum);
}
