#include "tests/support/catch_main.hpp"
#include "worker/gpu/discovery/probe.hpp"

int main(int argc, char** argv) {
  weft::detail::gpu::serve_probe_if_asked();
  return run_tests(argc, argv);
}
