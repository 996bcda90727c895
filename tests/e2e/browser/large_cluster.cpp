// dashboard_large_cluster: serves the real dashboard for a made-up cluster of 1,000 workers, with GPUs and Slurm jobs.
// It prints the dashboard's link, and runs until SIGINT.

#include <fmt/core.h>

#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "scheduler/dashboard/dashboard.hpp"
#include "scheduler/dashboard/render/problems.hpp"

namespace {

using namespace weft::detail;
using dashboard::Json;

constexpr int worker_count = 1000;
constexpr int uptime = 300;
constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30;

std::string name_of(int worker) { return fmt::format("job-{}-{}", 7100 + worker / 50, worker % 50); }

Json describe_worker(int i) {
  Json worker{{"name", name_of(i)},
              {"host", fmt::format("node{:03}", i / 25)},
              {"pid", 4000 + i},
              {"state", i % 97 == 5 ? "draining" : "serving"},
              {"job", std::to_string(7100 + i / 50)},
              {"nthreads", 4},
              {"cpus", {i % 25 * 4, i % 25 * 4 + 1, i % 25 * 4 + 2, i % 25 * 4 + 3}},
              {"running", std::min(4, i * i % 11)},
              {"finished", 90'000 + i * 37},
              {"cpu_percent", std::min(4, i * i % 11) * 99},
              {"memory", i % 211 == 3 ? 15 * gibibyte : (2 + i % 7) * gibibyte},
              {"memory_limit", 16 * gibibyte},
              {"stored_bytes", i % 3 * gibibyte},
              {"spilled_bytes", i % 2 * gibibyte},
              {"transport",
               {{"name", i < 975 ? "ucx" : "tcp"},
                {"device", i < 975 ? "mlx5_0:1" : "eth0"},
                {"note", i < 975 ? "" : "this node has no <b>adapter</b>"},
                {"fallbacks", i == 7 ? 2 : 0},
                {"bytes_sent", gibibyte},
                {"bytes_received", gibibyte}}},
              {"time_left", 14'000 - i * 10},
              {"gpu", nullptr}};
  if (i < 3) {
    worker["gpu"] = {{"uuid", fmt::format("GPU-5d1c7e0a-93b2-4f6e-8a41-00000000000{}", i)},
                     {"pci_bus_id", fmt::format("0000:{}b:00.0", i + 1)},
                     {"name", "NVIDIA A100"},
                     {"utilization", 97 - 30 * i},
                     {"memory_used", 31 * gibibyte},
                     {"memory_total", 40 * gibibyte}};
  }
  return worker;
}

Json describe_cluster() {
  Json status = Json::parse(R"({
    "address": "tcp://10.1.0.7:40211", "started": 1790000000, "uptime": 300, "ending": null, "clients": 1,
    "tasks": {"waiting": 1204551, "running": 2803, "seceded": 412, "finished": 108481500, "failed": 0, "cancelled": 0,
              "held": 1207766},
    "functions": [
      {"name": "align", "pending": 1200000, "finished": 108000000, "failed": 0, "cancelled": 0, "seconds": 830000,
       "mean_seconds": 0.0077, "progress": 0.62, "progress_known": true, "rate": 361000, "time_left": 184},
      {"name": "merge", "pending": 7766, "finished": 481500, "failed": 0, "cancelled": 0, "seconds": 96300,
       "mean_seconds": 0.2, "progress": 0.35, "progress_known": true, "rate": 1605, "time_left": 560}],
    "progress": {"done": 108481500, "pending": 1207766, "cancelled": 0, "fraction": 0.6, "time_left": 560},
    "longest_running": [], "worker_joins": 1000, "departed_workers": [], "departed_workers_unlisted": 0, "waiting": [], "failures": [],
    "checkpoint": {"file": "/scratch/run.db", "results": 481500, "bytes": 3221225472, "reused": 12000, "problem": ""},
    "quarantined_gpus": [{"host": "node000", "uuid": "GPU-bad", "pci_bus_id": "0000:4b:00.0", "name": "NVIDIA A100",
                          "reason": "it is busy or unavailable", "report": "A test kernel failed three times."}],
    "pools": [{"name": "compute", "kind": "", "job": "50 workers with 2 cpus, 8 GiB of memory each", "min_jobs": 0,
               "max_jobs": 20, "wanted_jobs": 1, "jobs": 1},
              {"name": "<i>gpu</i>", "kind": "GPU", "job": "4 workers with 8 cpus, 1 gpu each", "min_jobs": 0,
               "max_jobs": 2, "wanted_jobs": 1, "jobs": 1}],
    "jobs": [{"id": "7100", "state": "RUNNING", "reason": "", "pool": "compute"},
             {"id": "7120", "state": "PENDING", "reason": "Priority", "pool": "<i>gpu</i>"}]})");
  for (int i = 0; i < worker_count; ++i) status["workers"].push_back(describe_worker(i));
  status["problems"] = dashboard::find_problems(status);
  return status;
}

}  // namespace

int main() try {
  dashboard::History history{.started = Clock::now() - std::chrono::seconds{uptime}, .task_stream = {}, .logs = {}};
  for (int i = 0; i < worker_count; ++i) {
    history.logs.append(name_of(i), fmt::format("hello from {}\n", name_of(i)), {}, 1);
    for (int second = i % 13; second < uptime; second += 3) {
      const bool merges = (second / 3 + i) % 9 == 0;
      // The second page of lanes has 200 functions.
      const std::string function = i / 16 == 1 ? fmt::format("step_{}", i % 8 * 25 + second / 12)
                                   : merges    ? "merge"
                                               : "align";
      history.task_stream.add(name_of(i), {static_cast<double>(second), 3, 0.8 + std::sin(second * i) / 4,
                                           merges ? 1.0 : 0, i % 4 == 0 ? 1.0 : 0, function});
    }
  }
  EventLoop loop;
  loop.on_signals({SIGINT}, [&](int) { loop.stop(); });
  const dashboard::Dashboard dashboard{loop, {{"127.0.0.1", 0}, "token"}, history, [] { return describe_cluster; }};
  fmt::print("{}\n", dashboard.link());
  std::fflush(stdout);
  loop.run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
