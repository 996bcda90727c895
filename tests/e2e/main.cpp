#include "tests/e2e/support/program.hpp"
#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) {
  e2e::enter(argc, argv);
  e2e::clean_environment();
  return run_tests(argc, argv);
}
