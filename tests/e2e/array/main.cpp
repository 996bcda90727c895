#include <cstdlib>

#include "common/os/process.hpp"
#include "tests/e2e/support/program.hpp"
#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) {
  e2e::enter(argc, argv);
  // The variables that describe fake GPUs also start with WEFT_, so cleaning the environment would remove them.
  if (std::getenv("WEFT_FAKE_GPU_COUNT") == nullptr) {
    const std::optional<std::string> nvrtc = weft::detail::environment_variable("WEFT_NVRTC");
    e2e::clean_environment();
    if (nvrtc) ::setenv("WEFT_NVRTC", nvrtc->c_str(), 1);  // The cases for a real GPU may need it.
  }
  return run_tests(argc, argv);
}
