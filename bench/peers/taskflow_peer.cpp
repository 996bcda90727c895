// Task Bench's patterns in Taskflow, on two threads of one process. As in weft, tasks run while others are still added.

#include <taskflow/taskflow.hpp>

#include "bench/peers/graph_peer.hpp"

namespace bench {
namespace {

Row compute(tf::Executor& executor, const Pattern& pattern, long steps, long rounds) {
  const long width = pattern.width();
  Row values(steps * width);
  long next = 0;
  last_row<tf::AsyncTask>(pattern, steps, [&](std::vector<tf::AsyncTask>& before, long point) {
    const auto work = [&, point, step = next++ / width] {
      thread_local Row inputs;
      inputs.clear();
      for (const long from : pattern.inputs(step, point)) inputs.push_back(values[(step - 1) * width + from]);
      values[step * width + point] = compute_point(inputs, point, rounds);
    };
    return executor.silent_dependent_async(work, before.begin(), before.end());
  });
  executor.wait_for_all();
  return {values.end() - width, values.end()};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const bench::Pattern pattern = bench::pattern_from(argc, argv);
  tf::Executor executor{2};
  const auto run = [&](long steps, long rounds) { return bench::compute(executor, pattern, steps, rounds); };
  return bench::print_report("taskflow", bench::measure_granularity(pattern, run));
} catch (const std::exception& error) {
  std::fprintf(stderr, "taskflow_peer: %s\n", error.what());
  return 1;
}
