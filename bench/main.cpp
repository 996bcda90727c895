// weft_bench WORKLOAD [--size N]: measures one workload and prints one JSON line, as the scripts in peers/ do.

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <vector>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace {

struct Request {
  bench::Workload workload;
  long size;
};

std::optional<Request> parse(const std::vector<std::string_view>& words) {
  if (words.size() != 1 && (words.size() != 3 || words[1] != "--size")) return std::nullopt;
  const auto known = bench::workloads();
  const auto workload = std::ranges::find(known, words[0], &bench::Workload::name);
  if (workload == known.end()) return std::nullopt;

  long size = workload->default_size;
  if (words.size() == 3) {
    const char* end = words[2].data() + words[2].size();
    const auto [stop, error] = std::from_chars(words[2].data(), end, size);
    if (error != std::errc{} || stop != end || size < 1) return std::nullopt;
  }
  return Request{*workload, size};
}

void print_usage() {
  std::cerr << "usage: weft_bench WORKLOAD [--size N], where N is positive and WORKLOAD is one of:";
  for (const bench::Workload& workload : bench::workloads()) std::cerr << ' ' << workload.name;
  std::cerr << '\n';
}

void print_report(const Request& request, const bench::Result& result, const bench::Usage& peaks) {
  nlohmann::ordered_json report{
      {"peer", "weft"},
      {"version", WEFT_BENCH_VERSION},
      {"workload", request.workload.name},
      {"size", request.size},
      {"tasks", result.tasks},
      {"seconds", result.seconds},
      {"rate", nullptr},
      {"unit", result.unit},
      {"correct", result.correct},
      {"peak_rss_mb", peaks.resident_bytes / 1'000'000},
      {"peak_threads", peaks.threads},
      {"peak_processes", peaks.processes},
  };
  if (result.rate) report["rate"] = *result.rate;
  report.update(result.extra);
  std::cout << report << std::endl;
}

}  // namespace

int main(int argc, char** argv) try {
  const double started = bench::now();
  const std::optional<Request> request = parse({argv + 1, argv + argc});
  if (!request) {
    print_usage();
    return 2;
  }

  weft::Options options{.nworkers = bench::slots, .nthreads = 1};
  if (request->workload.configure != nullptr) request->workload.configure(options);
  weft::Client client = weft::init(argc, argv, options);
  // For a cluster that was started by hand.
  if (const char* workers = std::getenv("WEFT_BENCH_WORKERS"))
    client.wait_for_workers(std::stoul(workers), std::chrono::minutes{1});

  bench::Monitor monitor;
  if (request->workload.needs_warm_up) bench::warm_up(client);
  const bench::Result result =
      request->workload.measure({client, monitor, request->size, started, request->workload.name});
  print_report(*request, result, monitor.stop());
  return result.correct ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "weft_bench: " << error.what() << '\n';
  return 1;
}
