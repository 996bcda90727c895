#include <cstdlib>

#include "common/os/process.hpp"
#include "tests/e2e/support/program.hpp"
#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) {
  e2e::enter(argc, argv);
  // The variables that describe fake GPUs also start with WEFT_, so cleaning the environment would remove them.
  if (std::getenv("WEFT_FAKE_GPU_COUNT") == nullptr) {
    const weft::detail::Environment before = weft::detail::current_environment();
    e2e::clean_environment();
    for (const char* name : {"WEFT_NVRTC", "WEFT_CUBLAS"}) {  // The cases for a real GPU may need these.
      if (before.contains(name)) ::setenv(name, before.at(name).c_str(), 1);
    }
  }
  return run_tests(argc, argv);
}
