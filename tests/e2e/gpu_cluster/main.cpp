#include <cstdlib>

#include <weft/weft.hpp>

#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) {
  // The test clusters start this program again as their workers and GPU probes. weft::init never returns in those.
  if (std::getenv("WEFT_WORKER_FD") != nullptr || std::getenv("WEFT_GPU_PROBE") != nullptr)
    static_cast<void>(weft::init(argc, argv));
  return run_tests(argc, argv);
}
