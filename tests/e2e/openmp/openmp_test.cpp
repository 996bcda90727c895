#include <cstdlib>

#include "tests/e2e/support/e2e.hpp"
#include "tests/support/catch_main.hpp"

// <omp.h> belongs to the compiler, so other tools do not find it.
extern "C" void omp_set_num_threads(int count);

namespace e2e {
namespace {

int team_size() {
  int size = 0;
#pragma omp parallel reduction(+ : size)
  size += 1;
  return size;
}
WEFT_TASK(team_size);

int chosen_team_size(int size) {
  omp_set_num_threads(size);
  return team_size();
}
WEFT_TASK(chosen_team_size);

TEST_CASE_METHOD(Sandbox, "a parallel region has a thread for each of its task's slots") {
  const weft::Client client = local_cluster(1, 5);
  CHECK(client.with({.cpus = 5}).submit(team_size).get() == 5);
  CHECK(client.submit(chosen_team_size, 7).get() == 7);
  CHECK(client.submit(team_size).get() == 1);

  const auto around_child = [] { return std::pair{weft::get_client().submit(team_size).get(), team_size()}; };
  CHECK(client.with({.cpus = 3}).submit(around_child).get() == std::pair{1, 3});
}

TEST_CASE_METHOD(Sandbox, "the user's own number of OpenMP threads comes first") {
  const char* variable = GENERATE("OMP_NUM_THREADS", "SET_THREADS_IN_MAIN");
  ::setenv(variable, "37", 1);
  const weft::Client client = local_cluster(1, 2);
  ::unsetenv(variable);
  CHECK(client.submit(team_size).get() == 37);
}

TEST_CASE_METHOD(Sandbox, "a setup chooses the number of OpenMP threads of later tasks") {
  const weft::Client client = local_cluster(1, 2);
  client.setup([] {});
  CHECK(client.with({.cpus = 2}).submit(team_size).get() == 2);
  client.setup([] { omp_set_num_threads(37); });
  CHECK(client.submit(team_size).get() == 37);
  client.setup([] { omp_set_num_threads(1); });
  CHECK(client.with({.cpus = 2}).submit(team_size).get() == 1);
}

}  // namespace
}  // namespace e2e

int main(int argc, char** argv) {
  if (std::getenv("SET_THREADS_IN_MAIN") != nullptr) omp_set_num_threads(37);
  e2e::enter(argc, argv);
  e2e::clean_environment();
  ::unsetenv("OMP_NUM_THREADS");
  return run_tests(argc, argv);
}
