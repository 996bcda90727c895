#include <cstdlib>

#include <weft/weft.hpp>

#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) {
  // This program is also its clusters' workers and their GPU probes, for which init never returns.
  if (std::getenv("WEFT_WORKER_FD") != nullptr || std::getenv("WEFT_GPU_PROBE") != nullptr)
    static_cast<void>(weft::init(argc, argv));
  return run_tests(argc, argv);
}
