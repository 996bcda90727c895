#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>
#include <weft/weft.hpp>

#include "bench/monitor.hpp"

/// The workloads that peers/workloads.md defines, and weft's own.
namespace bench {

/// The default cluster has this many workers, with one slot each.
inline constexpr int slots = 2;

/// The input of a measurement.
struct Run {
  weft::Client& client;
  Monitor& monitor;
  long size;
  double started;  ///< `now()` before the cluster was made.
  std::string_view workload;
};

/// The outcome of a measurement, which main.cpp prints as JSON.
struct Result {
  long tasks = 0;
  double seconds = 0;
  std::optional<double> rate;
  std::string unit;
  bool correct = false;
  nlohmann::ordered_json extra = nlohmann::ordered_json::object();
};

struct Workload {
  std::string_view name;
  long default_size;
  Result (*measure)(const Run&);
  bool needs_warm_up = true;                    ///< Whether `warm_up` runs before the measurement.
  void (*configure)(weft::Options&) = nullptr;  ///< Changes the cluster's options. Workers call it too.
};

/// A static Registration adds its workload to the program.
struct Registration {
  Registration(const Workload& workload);  // NOLINT(google-explicit-constructor): for lists of workloads.
};

[[nodiscard]] std::span<const Workload> workloads();

/// Times `round_trip(i)`, which must give `i + 1`, for each `i` below the size, and then as many bare hops.
[[nodiscard]] Result time_round_trips(const Run& run, const std::function<long(long)>& round_trip);

void warm_up(weft::Client& client);

}  // namespace bench
