#include "bench/workloads.hpp"

#include <unistd.h>

#include <array>
#include <numeric>
#include <sstream>
#include <thread>

#include "bench/bare_hops.hpp"
#include "bench/tasks.hpp"
#include "bench/timing.hpp"

namespace bench {
namespace {

using Futures = std::vector<weft::Future<long>>;

constexpr long warm_up_tasks = 200;

std::vector<long> numbers(long count, long first = 0) {
  std::vector<long> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

template <class Number>
Number sum(const std::vector<Number>& values) {
  return std::accumulate(values.begin(), values.end(), Number{});
}

template <class Work, class Answer>
Result throughput(long tasks, const Work& work, const Answer& expected) {
  const double start = now();
  const Answer answer = work();
  const double seconds = now() - start;
  return {tasks, seconds, static_cast<double>(tasks) / seconds, "tasks/s", answer == expected};
}

Result startup(const Run& run) {
  const bool correct = run.client.submit(inc, 1).get() == 2;
  const double seconds = now() - run.started;
  return {1, seconds, 1 / seconds, "starts/s", correct};
}

Result latency(const Run& run) {
  return time_round_trips(run, [&](long i) { return run.client.submit(inc, i).get(); });
}

Result map(const Run& run) {
  const std::vector<long> inputs = numbers(run.size);
  Futures futures;  // The futures outlive the timed part, so releasing them is not timed.
  const auto work = [&] {
    futures = run.client.map(inc, inputs);
    return run.client.gather(futures);
  };
  Result result = throughput(run.size, work, numbers(run.size, 1));
  run.monitor.stop();  // Memory peaks here, while every future is held.
  return result;
}

Result chain(const Run& run) {
  const auto work = [&] {
    weft::Future<long> future = run.client.submit(inc, 0);
    for (long i = 1; i < run.size; ++i) future = run.client.submit(inc, future);
    return future.get();
  };
  return throughput(run.size, work, run.size);
}

Result reduce(const Run& run) {
  const auto work = [&] {
    const auto submit_add = [&](const auto& first, const auto& second) {
      return run.client.submit(add, first, second);
    };
    return reduce_in_pairs(run.client.map(inc, numbers(run.size)), submit_add).get();
  };
  return throughput(2 * run.size - 1, work, run.size * (run.size + 1) / 2);
}

Result nested(const Run& run) {
  const long all_leaves = run.size * leaves;
  const auto work = [&] { return sum(run.client.gather(run.client.map(wrapper, numbers(run.size)))); };
  return throughput(2 * all_leaves, work, all_leaves * (all_leaves - 1) / 2);
}

Result metg(const Run& run) {
  const std::vector<long> inputs = numbers(run.size);
  Result result{.rate = std::nullopt, .unit = "us", .correct = true};
  for (int halvings = 0; halvings < 15; ++halvings) {
    const double micros = 16'000.0 / (1 << halvings);
    const double start = now();
    const std::vector<long> answers = run.client.gather(run.client.map(spin, inputs, micros / 1e6));
    const double wall = now() - start;
    result.tasks += run.size;
    result.seconds += wall;
    result.correct &= answers == inputs;

    const double efficiency = static_cast<double>(run.size) * micros / 1e6 / slots / wall;
    std::ostringstream label;
    label << micros;
    result.extra["efficiency"][label.str()] = efficiency;
    if (efficiency < 0.5) break;
    result.rate = micros;
  }
  return result;
}

/// The CPU time of all processes over `size` seconds without work. Afterwards every process must still be alive,
/// and the cluster must still run a task.
Result idle(const Run& run) {
  run.monitor.stop();  // Sampling costs more than what is measured here.
  std::vector<clockid_t> clocks;
  const std::vector<ProcessState> processes = process_tree(::getpid());
  for (const ProcessState& process : processes) {
    clockid_t clock{};
    if (::clock_getcpuclockid(process.pid, &clock) == 0) clocks.push_back(clock);
  }
  const auto cpu_used = [&] {
    return std::transform_reduce(clocks.begin(), clocks.end(), 0.0, std::plus{}, cpu_seconds);
  };

  const double start = now();
  const double cpu_before = cpu_used();
  std::this_thread::sleep_for(std::chrono::seconds{run.size});
  const double cpu = cpu_used() - cpu_before;
  const double seconds = now() - start;

  const auto alive = [](const ProcessState& process) { return process_state(process.pid).has_value(); };
  const bool intact = clocks.size() == processes.size() && std::ranges::all_of(processes, alive);
  return {0, seconds, 100 * cpu / seconds, "% of a core", intact && run.client.submit(inc, 1).get() == 2};
}

std::vector<Workload>& registered() {
  static std::vector<Workload> all;
  return all;
}

const Registration registrations[]{
    Workload{"startup", 1, startup, false}, Workload{"latency", 500, latency}, Workload{"map", 10'000, map},
    Workload{"chain", 2'000, chain},        Workload{"reduce", 4'096, reduce}, Workload{"nested", 1, nested},
    Workload{"metg", 1'000, metg},          Workload{"idle", 5, idle},
};

}  // namespace

Registration::Registration(const Workload& workload) { registered().push_back(workload); }

std::span<const Workload> workloads() { return registered(); }

Result time_round_trips(const Run& run, const std::function<long(long)>& round_trip) {
  std::vector<double> times;
  bool correct = true;
  for (long i = 0; i < run.size; ++i) {
    const double start = now();
    const long answer = round_trip(i);
    times.push_back(now() - start);
    correct &= answer == i + 1;
  }
  Result result{run.size, sum(times), static_cast<double>(run.size) / sum(times), "round trips/s", correct};
  result.extra["median_us"] = median(times) * 1e6;
  run.monitor.stop();  // The processes of the bare hops are no part of the cluster.
  result.extra["bare_hops_median_us"] = median(time_bare_hops(run.size)) * 1e6;
  return result;
}

void warm_up(weft::Client& client) { static_cast<void>(client.gather(client.map(inc, numbers(warm_up_tasks)))); }

}  // namespace bench
