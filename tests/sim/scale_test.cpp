// No pass of the scheduler's core does work in proportion to all tasks or all workers.

#include "tests/sim/bench.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t steps = 20;
constexpr std::size_t many = 600;

struct Crowded : sim::Bench {
  Crowded() : Bench{{.no_workers_timeout = 1s, .steps_per_pass = steps}} {}

  TaskIds submit_many(const TaskIds& inputs = {}, const TaskPolicyPtr& policy = nullptr) {
    TaskIds ids;
    say(client, [&](Report& r) {
      for (std::size_t i = 0; i < many; ++i) {
        ids.push_back(make_task_id(client, ++submitted));
        r.submits.push_back({.id = ids.back(), .function = FunctionId{1}, .inputs = inputs, .policy = policy});
      }
    });
    return ids;
  }

  /// Without a pass.
  void receive(PeerId sender, const std::function<void(Report&)>& fill) {
    Report report;
    fill(report);
    core.receive(sender, report, now);
  }
};

TaskPolicyPtr needing(ResourceSet needs) {
  return std::make_shared<const TaskPolicy>(TaskPolicy{.needs = std::move(needs)});
}

}  // namespace

TEST_CASE_METHOD(Crowded, "the tasks of a client that has gone are forgotten over many passes") {
  const TaskIds tasks = submit_many();
  const bool fired = GENERATE(false, true);
  if (fired) {
    const TaskId last = submit({tasks.front()});
    say(client, [&](Report& r) { r.fired = {last}; });
  }
  core.remove_peer(client, {}, now);
  CHECK(core.counts().held > many - 4 * steps);
  CHECK(core.is_behind());
  CHECK(settle() >= many / steps);
  CHECK(core.counts().held == (fired ? 2 : 0));
  CHECK(core.counts().waiting == (fired ? 2 : 0));
}

TEST_CASE_METHOD(Crowded, "an input reaches its many dependents over many passes") {
  const PeerId worker = add_worker("w");
  const TaskId input = submit();
  submit_many({input}, needing({.gpus = 1}));
  const bool fails = GENERATE(false, true);
  const Result failure{.id = input, .kind = Result::Kind::failed, .failure = make_failure(Failure::Kind::threw, "no")};
  receive(worker, [&](Report& r) { r.results = {fails ? failure : Result{.id = input}}; });
  CHECK(settle() >= many / steps - 2);
  CHECK(core.counts().failed == (fails ? many + 1 : 0));
  CHECK(core.explain().size() == (fails ? 0 : 1));
}

TEST_CASE_METHOD(Crowded, "a long chain is dropped over many passes") {
  TaskIds chain{submit()};
  while (chain.size() < many) chain.push_back(submit({chain.back()}));
  say(client, [&](Report& r) { r.releases = {chain.begin(), chain.end() - 1}; });
  receive(client, [&](Report& r) { r.releases = {chain.back()}; });
  CHECK(core.counts().held > many / 2);
  CHECK(settle() >= many / steps - 2);
  CHECK(core.counts().held == 0);
}

TEST_CASE_METHOD(Crowded, "tasks that no worker can take are failed over many passes") {
  submit_many({}, GENERATE(TaskPolicyPtr{}, needing({.gpus = 1})));
  core.set_outlook({.can_grow = false});
  CHECK(settle() >= many / steps);
  CHECK(core.counts().failed == many);
}

TEST_CASE_METHOD(Crowded, "every able worker is found, and one pass fills only so many") {
  std::vector<PeerId> able;
  for (std::size_t i = 0; i < many; ++i) {
    const PeerId worker = add_worker(std::to_string(i), {.memory = i % 3 == 0 ? 100U : 1U});
    if (i % 3 == 0) able.push_back(worker);
  }
  settle();
  receive(client, [&](Report& r) {
    while (r.submits.size() < many)
      r.submits.push_back(
          {.id = make_task_id(client, ++submitted), .function = FunctionId{1}, .policy = needing({.memory = 100})});
  });
  core.schedule(now);
  CHECK(core.take_addressees().size() == steps);
  settle();
  for (const PeerId worker : able) CHECK(mail(worker).assigns.size() == 1);
}

TEST_CASE_METHOD(Crowded, "a death is told only to the worker that gets the suspect") {
  const PeerId dead = add_worker("dead");
  const TaskId task = submit();
  for (std::size_t i = 0; i < many; ++i) add_worker(std::to_string(i));
  settle();
  core.remove_peer(dead, {.cause = WorkerExit::Cause::crashed, .suspects = {{root_path(task), root_path(task)}}}, now);
  core.schedule(now);
  const std::vector<PeerId> told = core.take_addressees();
  REQUIRE(told.size() == 1);
  const Orders orders = mail(told[0]);
  CHECK(orders.assigns.at(0).id == task);
  CHECK(orders.crash_records.at(0).crashes == 1);
}

TEST_CASE_METHOD(Crowded, "a cycle is found among many waits, and even if it is longer than one search") {
  const PeerId worker = add_worker("w", {.cpus = many});
  const TaskIds tasks = submit_many();
  const std::size_t length = GENERATE(2, many);
  say(worker, [&](Report& r) {
    for (std::size_t i = 0; i < many - length; ++i) r.waits.push_back({tasks[i], {tasks.back()}, true});
    for (std::size_t i = 0; i < length; ++i)
      r.waits.push_back({tasks[many - length + i], {tasks[many - length + (i + 1) % length]}, false});
  });
  pass(length == many ? 35s : 20s);
  CHECK(core.counts().failed == 1);
}

TEST_CASE_METHOD(Crowded, "no task of a client that has gone is started while the rest are forgotten") {
  const bool special = GENERATE(false, true);
  submit_many({}, special ? needing({.gpus = 1}) : nullptr);
  const auto urgent = std::make_shared<const TaskPolicy>(TaskPolicy{.priority = 1, .needs = {.gpus = special}});
  submit({}, urgent);
  core.remove_peer(client, {}, now);
  const PeerId worker = add_worker("w", {.gpus = 1});
  settle();
  CHECK(mail(worker).assigns.empty());
  CHECK(core.counts().held == 0);
}

TEST_CASE_METHOD(Crowded, "the many ancestors of a fired task are spared over many passes") {
  TaskId last = submit();
  for (std::size_t i = 1; i < many; ++i) last = submit({last});
  say(client, [&](Report& r) { r.fired = {last}; });
  core.remove_peer(client, {}, now);
  CHECK(settle() >= 3 * many / steps - 3);  // To find the fired, to follow its inputs, and to let go.
  CHECK(core.counts().waiting == many);
}

TEST_CASE_METHOD(Crowded, "many gangs are placed over many passes") {
  std::vector<PeerId> workers;
  while (workers.size() < 100) workers.push_back(add_worker(std::to_string(workers.size())));
  settle();
  const TaskPolicyPtr pairs = needing({.gang = 2});
  for (std::size_t i = 0; i < workers.size(); ++i) {
    receive(client, [&](Report& r) {
      r.submits = {{.id = make_task_id(client, ++submitted), .function = FunctionId{1}, .policy = pairs}};
    });
  }
  CHECK(settle() >= workers.size() / 2);
  for (const PeerId worker : workers) CHECK(mail(worker).assigns.size() == 1);
}

TEST_CASE_METHOD(Crowded, "a leaving worker hands over its many values over many passes, without waiting for a tick") {
  const PeerId leaving = add_worker("leaving", {.cpus = many});
  const TaskIds values = submit_many();
  say(leaving, [&](Report& r) {
    for (const TaskId id : values) r.results.push_back({.id = id, .kind = Result::Kind::stored, .size = 2000});
  });
  const PeerId heir = add_worker("heir");
  core.drain(leaving);
  for (std::size_t copied = 0; copied < many; copied += steps) {
    CHECK_FALSE(core.drained(leaving));
    CHECK(core.wants_pass());
    core.schedule(now);
    (void)core.take_addressees();
    const TaskIds keeps = mail(heir).keeps;
    REQUIRE(keeps.size() == steps);
    receive(heir, [&](Report& r) { r.copies = keeps; });
  }
  CHECK(core.drained(leaving));
}

TEST_CASE_METHOD(Crowded, "a value is copied to thousands of workers at once, and first to every host") {
  constexpr std::size_t hosts = 100;
  const PeerId maker = add_worker("0");
  const TaskId value = submit();
  say(maker, [&](Report& r) { r.results = {{.id = value, .kind = Result::Kind::stored, .size = 2000}}; });
  std::map<PeerId, std::string> host_of;
  for (std::size_t i = 1; i < hosts * 50; ++i) {
    const std::string host = std::to_string(i / 50);
    host_of[core.add_worker({std::to_string(i), host}, now)] = host;
  }
  CHECK_FALSE(core.replicate(value, hosts));
  std::set<std::string> reached{"0"};
  for (const PeerId worker : core.take_addressees()) reached.insert(host_of.at(worker));
  CHECK(reached.size() == hosts);
  CHECK_FALSE(core.replicate(value, SIZE_MAX));
  CHECK(std::ranges::all_of(host_of, [&](const auto& each) { return mail(each.first).keeps == TaskIds{value}; }));
}
