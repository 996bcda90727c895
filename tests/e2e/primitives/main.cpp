#include <cstdlib>
#include <string_view>

#include "tests/e2e/primitives/waits.hpp"
#include "tests/support/catch_main.hpp"

namespace {

int act_as_holder(const char* scheduler_file, std::string_view ending) {
  const weft::Client client = e2e::start({.scheduler_file = scheduler_file});
  const weft::Lock lock{client, "held"};
  lock.lock();
  weft::Event{client, "locked"}.set();
  if (ending == "wait") weft::Event{client, "never"}.wait();
  if (ending == "exit") std::exit(0);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  e2e::enter(argc, argv);
  if (argc == 4 && std::string_view{argv[1]} == e2e::holder_flag) return act_as_holder(argv[2], argv[3]);
  e2e::clean_environment();
  return run_tests(argc, argv);
}
