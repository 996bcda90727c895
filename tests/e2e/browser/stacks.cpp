// dashboard_stacks: a client that keeps one task of each kind running until its input ends. It is optimised, and has
// no frame pointers.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <random>
#include <thread>

#include <weft/weft.hpp>

namespace model {

volatile double sink = 0;

template <class Number>
[[gnu::noinline]] Number integrate(int steps) {
  Number sum = 0;
  for (int i = 0; i < steps; ++i) sum += std::sin(static_cast<Number>(i));
  return sum;
}

[[gnu::noinline]] double median(std::size_t count) {
  std::vector<double> values(count);
  std::ranges::generate(values, std::minstd_rand{});
  std::sort(values.begin(), values.end());
  return values[count / 2];
}

}  // namespace model

namespace {

void simulate() {
  while (!weft::this_task::stop_requested()) model::sink = model::integrate<double>(100'000) + model::median(10'000);
}
WEFT_TASK(simulate);

void doze() {
  while (!weft::this_task::stop_requested()) {
    if (::usleep(100'000) != 0) std::cout << "interrupted" << std::endl;
  }
}
WEFT_TASK(doze, "<img src=x onerror=alert(1)>");

[[gnu::noinline]] void await_reply() {
  std::array<int, 2> ends{};
  char byte = 0;
  if (::pipe(ends.data()) != 0 || ::read(ends[0], &byte, 1) != 0) std::cout << "interrupted" << std::endl;
}

void stuck() {
  await_reply();
  model::sink = 0;
}
WEFT_TASK(stuck);

// The compiler turns the call into a jump, so the task has no frame of its own.
void rest() { ::pause(); }
WEFT_TASK(rest);

// A wait with a time limit parks the thread, where one without would run the child on it.
void survey() {
  const weft::Future<void> child = weft::get_client().submit(stuck);
  while (!child.wait_for(std::chrono::hours{1})) continue;
}
WEFT_TASK(survey);

}  // namespace

int main(int argc, char** argv) try {
  const weft::Client client = weft::init(argc, argv);
  const std::array futures{client.submit(simulate), client.submit(doze), client.submit(rest), client.submit(survey)};
  std::cin.ignore();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
