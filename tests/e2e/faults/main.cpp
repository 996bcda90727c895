#include <string_view>

#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/support/program.hpp"
#include "tests/e2e/support/tasks.hpp"
#include "tests/support/catch_main.hpp"

namespace {

/// A user's program, for the tests to interrupt. It holds a result, scattered data, and a running and a waiting task.
int act_as_client(const e2e::Tally& started, const e2e::Tally& gate) {
  const weft::Client client = e2e::local_cluster(2, 1);
  const std::vector held{client.submit(e2e::numbers, e2e::large, 1), client.scatter(e2e::numbers(e2e::large, 1))};
  for (const auto& future : held) future.wait();
  return client.submit(e2e::inc, client.submit(e2e::heed_stop, started, gate)).get() == 1 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  e2e::enter(argc, argv);
  if (argc == 4 && std::string_view{argv[1]} == e2e::client_flag) return act_as_client({argv[2]}, {argv[3]});
  e2e::clean_environment();
  return run_tests(argc, argv);
}
