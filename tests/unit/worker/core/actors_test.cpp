// How a worker's core gives actors their turns, keeps slots for them, and spares their process.

#include "tests/unit/worker/core/fixtures.hpp"

namespace core_test {
namespace {

struct ActorFixture : CoreFixture {
  explicit ActorFixture(std::uint32_t slots = 1) : CoreFixture{{.name = "w", .slots = slots}} {}

  TaskId assign_actor(TaskPolicy policy = {}) {
    policy.needs.is_actor = true;
    if (policy.actor_role == ActorRole::none) policy.actor_role = ActorRole::movable;
    return assign({.policy = shared(policy)});
  }
  TaskId build_actor(const TaskPolicy& policy = {}) {
    const TaskId actor = assign_actor(policy);
    finish(actor);
    return actor;
  }
  TaskId call(TaskId actor) { return assign({.futures = {actor}, .policy = actor_call_policy()}); }
  void order(TaskIds Orders::*list, TaskId actor) {
    Orders orders;
    orders.*list = {actor};
    receive(std::move(orders));
  }
  void destroy(TaskId actor) {
    order(&Orders::actors_to_destroy, actor);
    finish(actor);
  }
  void stop(TaskId task) {
    Orders orders;
    orders.stops = {{task, make_failure(Failure::Kind::cancelled, "cancelled")}};
    receive(std::move(orders));
  }
};

struct FourSlots : ActorFixture {
  FourSlots() : ActorFixture{4} {}
  TaskId build_with_cpus(std::uint32_t cpus) { return build_actor({.needs = {.cpus = cpus, .actor_cpus = cpus}}); }
};

TEST_CASE_METHOD(ActorFixture,
                 "TaskCanceller: a worker is replaced for a stubborn task only once its actors are gone") {
  const TaskId actor = build_actor();
  const TaskId stubborn = assign({.policy = shared({.retries = 1, .timeout = 1s})});
  const TaskId next = assign();
  advance(1s + TaskCanceller::stop_timeout + 1s);
  CHECK_THAT(warnings, ContainsSubstring("not replaced while it has actors"));
  finish(next);
  CHECK(report.cancels.empty());

  advance(TaskCanceller::hand_over_timeout);
  REQUIRE(report.cancels.size() == 1);
  CHECK(report.cancels[0].id == stubborn);
  CHECK_THAT(report.cancels[0].failure->text, ContainsSubstring("ignored its stop flag for 35 s"));
  advance(2 * TaskCanceller::hand_over_timeout);
  finish(call(actor));
  CHECK(report.cancels.size() == 1);
  CHECK(report.unresponsive.empty());

  destroy(actor);
  advance(TaskCanceller::hand_over_timeout);
  CHECK(report.unresponsive == TaskIds{stubborn});
  const TaskId late_actor = assign_actor();
  CHECK(report.returns == TaskIds{late_actor});
  advance(TaskCanceller::hand_over_timeout);
  CHECK_THAT(core.exit_reason(), ContainsSubstring("ignored its stop flag"));
}

TEST_CASE_METHOD(ActorFixture, "TaskCanceller: a stubborn call keeps its turn for as long as its actor is wanted") {
  const TaskId actor = build_actor();
  const TaskId stubborn = call(actor);
  const TaskId next = call(actor);
  stop(stubborn);
  advance(TaskCanceller::stop_timeout + 2 * TaskCanceller::hand_over_timeout);
  CHECK_THAT(warnings, ContainsSubstring("later calls wait for it"));
  CHECK(running() == std::set{stubborn});
  CHECK(report.unresponsive.empty());

  SECTION("it ends") {
    finish(stubborn);
    CHECK(running() == std::set{next});
  }
  SECTION("the last handle is dropped") {
    stop(next);
    order(&Orders::actors_to_destroy, actor);
    advance(TaskCanceller::hand_over_timeout);
    CHECK(report.unresponsive == TaskIds{stubborn});
  }
}

TEST_CASE_METHOD(ActorFixture, "ActorHost: an actor that is stopped while it is built is still destroyed") {
  const TaskId actor = assign_actor();
  stop(actor);
  finish(actor);
  CHECK(report.built_actors.empty());
  REQUIRE(running() == std::set{actor});
  CHECK(thread_of(actor).top->actor->instance.step == ActorStep::destroy);
  finish(actor);
  CHECK(running().empty());
}

TEST_CASE_METHOD(ActorFixture, "ActorHost: the timeout of an actor does not cut short its move or its destructor") {
  const TaskId actor = assign_actor({.timeout = 1s, .actor_role = ActorRole::saved});
  advance(2s);
  finish(actor);
  REQUIRE(report.built_actors == TaskIds{actor});
  const bool is_saved = GENERATE(false, true);
  order(is_saved ? &Orders::actors_to_save : &Orders::actors_to_destroy, actor);
  advance(2s);
  finish(actor);
  CHECK(report.cancels.empty());
  CHECK(report.saved_actors.size() == (is_saved ? 1 : 0));
}

TEST_CASE_METHOD(FourSlots, "SlotScheduler: the cpus of an actor are kept from tasks until it is destroyed") {
  build_actor();
  const TaskId actor = build_with_cpus(2);
  const std::array tasks{assign(), assign(), assign(), assign()};
  CHECK(running() == std::set{tasks[0], tasks[1]});
  finish(call(actor));
  destroy(actor);
  CHECK(running().size() == 4);
}

TEST_CASE_METHOD(FourSlots, "SlotScheduler: actors leave one slot, and a wide task starts once no other runs") {
  build_with_cpus(3);
  build_with_cpus(1);
  const TaskId narrow = assign();
  const TaskId wide = assign({.policy = shared({.needs = {.cpus = 4}})});
  const TaskId last = assign();
  for (const TaskId task : {narrow, wide, last}) {
    CHECK(running() == std::set{task});
    finish(task);
  }
}

TEST_CASE_METHOD(ActorFixture, "ActorHost: thousands of actors share a few threads, and get more if no turn ends") {
  constexpr std::size_t count = 2000;
  Orders orders;
  const TaskPolicyPtr policy = shared({.needs = {.is_actor = true}, .actor_role = ActorRole::fixed});
  for (std::size_t i = 0; i < count; ++i)
    orders.assigns.push_back({.id = next_id(), .function = plain, .policy = policy});
  receive(std::move(orders));
  const std::size_t usual = running().size();
  CHECK(usual <= 16);

  SECTION("the turns end") {
    for (std::set<TaskId> turns = running(); !turns.empty(); turns = running()) {
      for (const TaskId actor : turns) core.finish(thread_of(actor), {});
      tick();
    }
    CHECK(report.built_actors.size() == count);
    CHECK(threads.size() == usual);
  }
  SECTION("the turns all wait") {
    for (int i = 0; i < 10; ++i) tick();
    CHECK(running().size() > 2 * usual);
  }
}

}  // namespace
}  // namespace core_test
