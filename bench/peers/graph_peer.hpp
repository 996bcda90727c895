#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "bench/task_bench.hpp"

/// What the C++ peers share. Each takes the command line `PATTERN_metg --size WIDTH`, and prints one line of JSON.
namespace bench {

/// Exits if the command line names no pattern.
inline Pattern pattern_from(int argc, char** argv) {
  const std::string_view workload = argc == 4 && std::string_view{argv[2]} == "--size" ? argv[1] : "";
  if (workload.ends_with("_metg")) {
    if (auto pattern = Pattern::named(workload.substr(0, workload.rfind('_')), std::strtol(argv[3], nullptr, 10)))
      return *pattern;
  }
  std::fprintf(stderr, "usage: %s stencil_metg|fft_metg|all_to_all_metg --size WIDTH, a power of two\n", argv[0]);
  std::exit(2);
}

/// Returns the exit status.
inline int print_report(const char* peer, const Granularity& found) {
  const bool correct = found.correct && found.microseconds;
  std::printf("{\"peer\":\"%s\",\"rate\":%g,\"unit\":\"us\",\"correct\":%s}\n", peer, found.microseconds.value_or(0),
              correct ? "true" : "false");
  return correct ? 0 : 1;
}

}  // namespace bench
