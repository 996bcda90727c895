// What the scheduler does with the tasks and values of a worker that has gone.

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace weft::detail;
using namespace weft::detail::scheduler;
using namespace std::chrono_literals;

namespace {

struct LossFixture : CoreFixture {
  void lose(PeerId worker, WorkerExit::Cause cause) {
    core.remove_peer(worker, {cause, "ended"}, now);
    run_passes();
  }

  /// The text of the failure that the client has been sent for the task. Empty if there is none.
  std::string failure_of(TaskId task) {
    const std::optional<Result> result = result_in(orders_for(client), task);
    return result && result->failure ? result->failure->text : "";
  }
};

}  // namespace

TEST_CASE_METHOD(LossFixture, "WorkerLossHandler: a task fails once three workers have died of receiving its data") {
  const std::size_t size = small_value_limit * GENERATE(1, 2);
  const TaskId task = make_task_id(client, ++submitted);
  report(client, [&](Report& r) {
    r.submits = {{.id = task, .function = FunctionId{1}, .arguments = {Bytes{std::string(size, 'x')}}}};
  });
  for (int death = 0; death < 3; ++death) {
    CHECK(failure_of(task).empty());
    const PeerId worker = add_worker("w");
    run_passes();
    lose(worker, WorkerExit::Cause::memory);
  }
  if (size <= small_value_limit)
    CHECK(failure_of(task).empty());
  else
    CHECK_THAT(failure_of(task), ContainsSubstring("it was receiving its 2") && ContainsSubstring("less data"));
}

TEST_CASE_METHOD(LossFixture, "WorkerLossHandler: a result that has filled three workers is not computed again") {
  const bool is_full = GENERATE(false, true);
  const TaskId task = submit();
  submit({task}, needing({.gpus = 1}));  // This never runs, so the value is always needed.
  for (int death = 0; death < 3; ++death) {
    const PeerId worker = add_worker("w", {.memory = 10'000});
    run_passes();
    REQUIRE(assigned_to(worker) == TaskIds{task});
    report(worker, [&](Report& r) { r.results = {stored_result(task, 9000)}, r.load = WorkerLoad{.full = is_full}; });
    CHECK(failure_of(task).empty());
    lose(worker, WorkerExit::Cause::memory);
  }
  if (is_full)
    CHECK_THAT(failure_of(task), ContainsSubstring("does not fit in memory") && ContainsSubstring("drop futures"));
  else
    CHECK(failure_of(task).empty());
}

TEST_CASE_METHOD(LossFixture, "WorkerLossHandler: a task fails once it has computed through three whole lifetimes") {
  const bool reaches_deadline = GENERATE(false, true);
  const bool arrives_late = GENERATE(false, true);
  TaskId task{};
  for (int life = 0; life < 3; ++life) {
    const PeerId worker = add_worker("w");
    core.set_deadline(worker, now + (reaches_deadline ? 10min : 30min) + (arrives_late ? 50min : 0min));
    if (arrives_late) now += 50min;
    if (life == 0) task = submit();
    run_passes();
    CHECK(failure_of(task).empty());
    report(worker, [&](Report& r) { r.started = {task}; });
    now += 10min;
    core.set_deadline(worker, now);  // As for a job that is preempted.
    core.drain(worker);
    lose(worker, WorkerExit::Cause::infrastructure);
  }
  if (reaches_deadline && !arrives_late)
    CHECK_THAT(failure_of(task), ContainsSubstring("no progress through 3 whole worker lifetimes"));
  else
    CHECK(failure_of(task).empty());
}
