#include "tests/e2e/files/support.hpp"
#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) {
  e2e::enter(argc, argv);
  e2e::clean_environment();
  // With `--write PATH REACHED GATE`, the program is a writing client that a test case will kill.
  if (argc == 5 && std::string{argv[1]} == "--write") {
    files::write(e2e::local_cluster(1, 1), files::array_with_blocking_chunk({argv[3]}, {argv[4]}), argv[2]);
    return 0;
  }
  return run_tests(argc, argv);
}
