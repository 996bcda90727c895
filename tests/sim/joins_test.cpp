// Joins and setups in the scheduler's core, by hand.

#include <cstring>

#include "tests/sim/bench.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;
using sim::Bench;

namespace {

std::optional<Result> result_in(const Orders& orders, TaskId id) {
  const auto found = std::ranges::find(orders.results, id, &Result::id);
  return found != orders.results.end() ? std::optional{*found} : std::nullopt;
}

std::size_t position_in(const Orders& orders, TaskId race) {
  std::size_t position = 0;
  std::memcpy(&position, result_in(orders, race).value().value.head.data(), sizeof position);
  return position;
}

TaskId add_setup(Bench& bench) {
  const TaskId id = make_task_id(bench.client, ++bench.submitted);
  const auto policy = std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.cpus = 0}, .is_setup = true});
  bench.say(bench.client, [&](Report& r) { r.setups = {{.id = id, .function = FunctionId{1}, .policy = policy}}; });
  return id;
}

}  // namespace

TEST_CASE_METHOD(Bench, "a race goes to the first result in a report, and no worker hears of a join") {
  const PeerId worker = add_worker("w", {.cpus = 3});
  const TaskIds inputs{submit(), submit(), submit()};
  const TaskId race = submit(inputs, nullptr, FunctionId::first_of);
  const TaskId all = submit(inputs, nullptr, FunctionId::all_of);
  CHECK(mail(worker).assigns.size() == 3);
  const auto stored = [](TaskId id) { return Result{.id = id, .kind = Result::Kind::stored, .size = 1 << 30}; };
  say(worker, [&](Report& r) { r.results = {stored(inputs[2]), stored(inputs[0])}; });
  const Orders first = mail(client);
  CHECK(position_in(first, race) == 2);
  CHECK_FALSE(result_in(first, all));
  say(worker, [&](Report& r) { r.results = {stored(inputs[1])}; });
  CHECK(result_in(mail(client), all).value().kind == Result::Kind::value);
  CHECK(mail(worker).empty());
}

TEST_CASE_METHOD(Bench, "a long chain of joins ends without recursion") {
  const PeerId worker = add_worker("w");
  const TaskId first = submit();
  say(client, [&](Report& r) {
    for (int i = 0; i < 50'000; ++i, ++submitted) {
      r.submits.push_back({.id = make_task_id(client, submitted + 1),
                           .function = i % 2 == 0 ? FunctionId::all_of : FunctionId::first_of,
                           .inputs = {make_task_id(client, submitted)}});
    }
  });
  say(worker, [&](Report& r) { r.results = {{.id = first}}; });
  CHECK_FALSE(core.has_pending_tasks());
}

TEST_CASE_METHOD(Bench, "a wait for a race is a deadlock only if none of its inputs can end") {
  const PeerId worker = add_worker("w", {.cpus = 2});
  const TaskId waiter = submit();
  const bool has_way_out = GENERATE(false, true);
  const TaskId race = submit({submit({waiter}), has_way_out ? submit() : waiter}, nullptr, FunctionId::first_of);
  say(worker, [&](Report& r) { r.waits = {{waiter, {race}, false}}; });
  pass(2s);
  const std::optional<Result> result = result_in(mail(client), waiter);
  REQUIRE(result.has_value() == !has_way_out);
  if (result) CHECK(result->failure->kind == Failure::Kind::unschedulable);
}

TEST_CASE_METHOD(Bench, "a setup goes to later workers for as long as its client or a fired task remains") {
  const PeerId worker = add_worker("w");
  const TaskId task = submit();
  const TaskId setup = add_setup(*this);
  CHECK(mail(worker).assigns.back().id == setup);
  say(client, [&](Report& r) { r.fired = {task}; });
  core.remove_peer(client, {}, now);
  CHECK(mail(add_worker("during")).assigns.at(0).id == setup);
  say(worker, [&](Report& r) { r.results = {{.id = task}}; });
  CHECK(mail(worker).stops.at(0).id == setup);
  CHECK(mail(add_worker("after")).assigns.empty());
}
