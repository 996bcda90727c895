// Replays a recorded workflow, which standard input holds: one task a line, with its run time in seconds and then the
// numbers of the earlier tasks that it needs, counted from 0. Tasks sleep, for a time that is scaled so that no
// schedule could take less than `size` seconds. Each declares that time as its `duration`.

#include <iostream>
#include <numeric>
#include <sstream>
#include <thread>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr int workflow_slots = 16;

struct RecordedTask {
  double seconds = 0;
  std::vector<std::size_t> inputs{};
};

std::vector<RecordedTask> read_workflow(std::istream& in) {
  std::vector<RecordedTask> tasks;
  for (std::string line; std::getline(in, line);) {
    std::istringstream words{line};
    if ((words >> std::ws).eof() || words.peek() == '#') continue;
    RecordedTask task;
    bool valid = words >> task.seconds && task.seconds >= 0;
    while (valid && !words.eof() && !(words >> std::ws).eof())
      valid = words >> task.inputs.emplace_back() && task.inputs.back() < tasks.size();
    if (!valid)
      throw weft::Error{"task " + std::to_string(tasks.size()) +
                        " is not a time and the numbers of earlier tasks: " + line};
    tasks.push_back(std::move(task));
  }
  return tasks;
}

/// Sleeps for the scaled time. Returns the recorded length of the longest path that ends at this task.
double replay(const std::vector<double>& inputs, double recorded, double scale) {
  std::this_thread::sleep_for(std::chrono::duration<double>{recorded * scale});
  return recorded + (inputs.empty() ? 0 : *std::ranges::max_element(inputs));
}
WEFT_TASK(replay);

template <class Value, class Make>
std::vector<Value> walk(const std::vector<RecordedTask>& tasks, Make make) {
  std::vector<Value> values;
  for (const RecordedTask& task : tasks) {
    std::vector<Value> inputs;
    inputs.reserve(task.inputs.size());
    for (const std::size_t input : task.inputs) inputs.push_back(values[input]);
    values.push_back(make(inputs, task.seconds));
  }
  return values;
}

// A tighter bound, in recorded seconds. The tasks that cannot start before `head`, and must end at least `tail` before
// the run does, have to share the slots in between.
double bound_with_heads_and_tails(const std::vector<RecordedTask>& tasks, const std::vector<double>& paths) {
  std::vector<double> tails(tasks.size());
  for (std::size_t i = tasks.size(); i-- > 0;) {
    for (const std::size_t input : tasks[i].inputs) tails[input] = std::max(tails[input], tails[i] + tasks[i].seconds);
  }
  std::vector<std::size_t> by_tail(tasks.size());
  std::iota(by_tail.begin(), by_tail.end(), 0);
  std::ranges::sort(by_tail, std::greater{}, [&](std::size_t i) { return tails[i]; });
  const auto head_of = [&](std::size_t i) { return paths[i] - tasks[i].seconds; };
  double bound = *std::ranges::max_element(paths);
  for (const std::size_t first : by_tail) {
    double work = 0;
    for (const std::size_t i : by_tail) {
      if (head_of(i) < head_of(first)) continue;
      work += tasks[i].seconds;
      bound = std::max(bound, head_of(first) + work / workflow_slots + tails[i]);
    }
  }
  return bound;
}

Result workflow(const Run& run) {
  const std::vector<RecordedTask> tasks = read_workflow(std::cin);
  const double work = std::accumulate(tasks.begin(), tasks.end(), 0.0,
                                      [](double sum, const RecordedTask& task) { return sum + task.seconds; });
  if (work == 0) throw weft::Error{"standard input holds no workflow, or one that takes no time."};
  const std::vector<double> paths =
      walk<double>(tasks, [](const auto& inputs, double seconds) { return replay(inputs, seconds, 0); });
  const auto bound = static_cast<double>(run.size);
  const double scale = bound / std::max(*std::ranges::max_element(paths), work / workflow_slots);

  const double start = now();
  const auto submit = [&](const auto& inputs, double seconds) {
    return run.client.with({.duration = std::chrono::duration<double>{seconds * scale}})
        .submit(replay, inputs, seconds, scale);
  };
  const bool correct = run.client.gather(walk<weft::Future<double>>(tasks, submit)) == paths;
  const double seconds = now() - start;
  const double tight_bound = bound_with_heads_and_tails(tasks, paths) * scale;
  return {std::ssize(tasks), seconds, seconds / bound,
          "times the bound", correct, {{"tight_bound", tight_bound / bound}}};
}

const Registration registration{
    {"workflow", 10, workflow, true, [](weft::Options& options) { options.nworkers = workflow_slots; }}};

}  // namespace
}  // namespace bench
