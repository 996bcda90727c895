#include "tests/e2e/files/support.hpp"
#include "tests/support/catch_main.hpp"

int main(int argc, char** argv) {
  e2e::enter(argc, argv);
  e2e::clean_environment();
  // A client for a case to kill: --write PATH REACHED GATE.
  if (argc == 5 && std::string{argv[1]} == "--write") {
    files::write(e2e::local_cluster(1, 1), files::held_up_array({argv[3]}, {argv[4]}), argv[2]);
    return 0;
  }
  return run_tests(argc, argv);
}
