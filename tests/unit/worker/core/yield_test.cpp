// Who gets the slot of a task that polls.

#include "tests/unit/worker/core/fixtures.hpp"

using namespace core_test;

TEST_CASE_METHOD(CoreFixture,
                 "SlotScheduler: a yielded slot goes to a task that resumes, unless a new one is preferred") {
  const TaskId first = assign();
  const TaskId second = assign();
  const TaskId third = assign();
  const auto yield = [&](TaskId task, bool to_new_task) {
    core.yield(thread_of(task), to_new_task);
    core.check_invariants();
    return running();
  };
  REQUIRE(yield(first, false) == std::set{second});
  REQUIRE(yield(second, false) == std::set{first});
  REQUIRE(yield(first, true) == std::set{third});
  REQUIRE(yield(third, true) == std::set{second});
}
