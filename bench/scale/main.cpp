// weft_scale WORKLOAD --size N: drives a real scheduler with a fake client and fake workers, and prints one JSON line.

#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "bench/scale/fake_peers.hpp"
#include "bench/scale/scheduler_process.hpp"
#include "bench/timing.hpp"
#include "common/base/number.hpp"
#include "common/net/listener.hpp"

namespace {

using bench::now;
using Json = nlohmann::ordered_json;

struct Cluster {
  /// Measures from now until `count` tasks have finished.
  Json finish(std::uint64_t count) {
    const double start = now();
    const double cpu_before = scheduler.cpu_time();
    const auto tasks = static_cast<double>(count - peers.finished());
    peers.run_until([&] { return peers.finished() == count; });
    const double seconds = now() - start;
    return {{"tasks", tasks},
            {"seconds", seconds},
            {"rate", tasks / seconds},
            {"scheduler_us_per_task", (scheduler.cpu_time() - cpu_before) / tasks * 1e6},
            {"slowest_answer_ms", scheduler.take_slowest_answer() * 1e3}};
  }

  bench::SchedulerProcess scheduler;
  bench::FakePeers peers{scheduler.connection_info()};
};

// With a window of one, each task costs a message each way, as tasks of 2 ms or more do.
template <std::uint32_t Window>
Json dispatch(Cluster& cluster, std::uint64_t workers) {
  const double start = now();
  const std::uint64_t bytes_before = cluster.scheduler.resident_bytes();
  cluster.peers.add_workers(workers, Window);
  const Json joining{{"join_seconds", now() - start},
                     {"bytes_per_worker", (cluster.scheduler.resident_bytes() - bytes_before) / workers}};
  const std::uint64_t tasks = std::min<std::uint64_t>(workers * Window * 300, Window == 1 ? 300'000 : 5'000'000);
  cluster.peers.submit(tasks, 3 * workers * Window);
  Json report = cluster.finish(tasks);
  report.update(joining);
  return report;
}

Json waiting(Cluster& cluster, std::uint64_t tasks) {
  const std::uint64_t bytes_before = cluster.scheduler.resident_bytes();
  cluster.peers.submit(tasks, tasks);
  cluster.peers.await_submits();
  const std::uint64_t bytes = (cluster.scheduler.resident_bytes() - bytes_before) / tasks;
  cluster.peers.pause(true);
  cluster.peers.add_workers(std::min<std::uint64_t>(1000, tasks / 50), 32);
  cluster.peers.pause(false);
  Json report = cluster.finish(tasks);
  report["bytes_per_task"] = bytes;
  return report;
}

// The client disconnects, as after Ctrl-C, and leaves all of its tasks behind.
Json abandon(Cluster& cluster, std::uint64_t tasks) {
  cluster.peers.submit(tasks, tasks);
  cluster.peers.await_submits();
  const double start = now();
  cluster.peers.replace_client();
  while (Json::parse(cluster.peers.status()).at("tasks").at("held") != 0) {
  }
  return {{"seconds", now() - start}, {"slowest_answer_ms", cluster.scheduler.take_slowest_answer() * 1e3}};
}

// Every worker has a full queue when a tenth of them are lost. Recovery begins when their connections close or,
// if they only fall silent, when the first task is reassigned. It ends when the other workers have finished every task.
template <bool Silently>
Json vanish(Cluster& cluster, std::uint64_t workers) {
  constexpr std::uint32_t window = 2;
  cluster.peers.add_workers(workers, window);
  cluster.peers.pause(true);
  cluster.peers.submit(workers * window, workers * window);
  cluster.peers.run_until([&] { return cluster.peers.assigned() == workers * window; });
  (void)cluster.scheduler.take_slowest_answer();
  Silently ? cluster.peers.mute_workers(10) : cluster.peers.drop_workers(10);
  double start = now();
  cluster.peers.pause(false);
  if (Silently) {
    cluster.peers.run_until([&] { return cluster.peers.assigned() > workers * window; });
    start = now();
  }
  Json report = cluster.finish(workers * window);
  report["recovery_ms"] = (now() - start) * 1e3;
  report["redone"] = cluster.peers.assigned() - workers * window;
  return report;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, Json (*)(Cluster&, std::uint64_t)> workloads{
      {"dispatch", dispatch<1>}, {"dispatch_batched", dispatch<32>}, {"waiting", waiting},
      {"abandon", abandon},      {"vanish", vanish<false>},          {"silence", vanish<true>}};
  const std::vector<std::string> words{argv + 1, argv + argc};
  const std::uint64_t size =
      words.size() == 3 && words[1] == "--size" ? weft::detail::whole_integer<std::uint64_t>(words[2]).value_or(0) : 0;
  if (size < 2 || !workloads.contains(words[0]) || (words[0] == "waiting" && size < 50)) {
    std::cerr << "usage: weft_scale dispatch|dispatch_batched|vanish|silence --size WORKERS (2 or more)\n"
                 "       weft_scale waiting|abandon --size TASKS (50 or more)\n";
    return 2;
  }
  weft::detail::raise_descriptor_limit();
  Cluster cluster;
  Json report{{"workload", words[0]}, {"size", size}};
  report.update(workloads.at(words[0])(cluster, size));
  (void)cluster.peers.status();  // The next status then includes the pause that this one causes.
  report["longest_pause_ms"] = Json::parse(cluster.peers.status()).at("longest_pause").get<double>() * 1e3;
  std::cout << report << std::endl;
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weft_scale: " << error.what() << '\n';
  return 1;
}
