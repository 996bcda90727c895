// Reports about actors and primitives that decode well but make no sense, which changed bytes rarely give.

#include <array>
#include <random>
#include <set>

#include "common/protocol/messages.hpp"
#include "common/protocol/primitive_request.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"

namespace {

using namespace weft::detail;

constexpr FunctionId function{1};

TaskPolicyPtr shared(TaskPolicy policy) { return std::make_shared<const TaskPolicy>(std::move(policy)); }

/// Writes one row at a time, from any peer and about any of the tasks so far.
class RandomRows {
 public:
  explicit RandomRows(unsigned seed) : random_{seed} {}

  std::string next_message() {
    const std::size_t sender = below(3);
    if (sender != 0 && below(25) == 0) return fuzz::drain_message(static_cast<char>(sender));
    Report report;
    if (sender != 0) report.load = WorkerLoad{100, 100};
    if (tasks_.empty() || below(3) == 0)
      report.submits.push_back(next_task(sender));
    else
      add_row(report, sender != 0);
    return fuzz::report_message(static_cast<char>(sender), report);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  TaskId any_of(const TaskIds& ids) { return ids.empty() ? TaskId::none : ids[below(ids.size())]; }
  TaskIds perhaps_one() { return tasks_.empty() || below(3) != 0 ? TaskIds{} : TaskIds{any_of(tasks_)}; }
  /// Rarely a request, since that ends the sender's connection.
  TaskIds perhaps_dependency() {
    const TaskIds ids = perhaps_one();
    return !ids.empty() && requests_.contains(ids.front()) && below(10) != 0 ? TaskIds{} : ids;
  }

  PrimitiveRequest next_request() {
    const auto kind = static_cast<PrimitiveKind>(below(5));
    const std::size_t operation =
        kind <= PrimitiveKind::semaphore ? 0 : 1 + below(kind == PrimitiveKind::queue ? 2 : 4);
    return {.kind = kind,
            .operation = below(5) == 0 ? PrimitiveOperation::undo : static_cast<PrimitiveOperation>(operation),
            .may_wait = below(4) != 0,
            .limit = 1 + below(10) / 9,
            .target = any_of(tasks_),
            .name = "p"};
  }

  TaskSpec next_task(std::size_t sender) {
    TaskSpec spec{.id = make_task_id(PeerId{static_cast<std::uint32_t>(sender) + 1}, ++submitted_.at(sender)),
                  .function = function,
                  .futures = perhaps_dependency(),
                  .parent = any_of(tasks_),
                  .path = TaskPath{below(3)}};
    const std::size_t kind = actors_.empty() ? 0 : below(8);
    if (kind == 0) {
      spec.policy = shared({.retries = 1,
                            .needs = {.memory = 60 * below(2), .is_actor = true},
                            .actor_role = below(4) == 0 ? ActorRole::fixed : ActorRole::movable});
      actors_.push_back(spec.id);
    } else if (kind <= 3) {
      spec.policy = actor_call_policy();
      spec.futures.push_back(any_of(actors_));
    } else if (kind <= 6) {
      spec.function = FunctionId::primitive;
      spec.arguments = encode_request(next_request());
      requests_.insert(spec.id);
    }
    if (spec.function == function) std::ranges::copy(perhaps_dependency(), std::back_inserter(spec.inputs));
    tasks_.push_back(spec.id);
    return spec;
  }

  void add_row(Report& report, bool is_worker) {
    constexpr std::array lists{&Report::releases,   &Report::releases,    &Report::holds,   &Report::detached,
                               &Report::needs,      &Report::started,     &Report::retries, &Report::returns,
                               &Report::forwarding, &Report::new_replicas};
    const TaskId task = any_of(tasks_);
    const std::size_t kind = below(is_worker ? 12 : 6);
    if (kind < 5) {
      (report.*lists.at(below(is_worker ? lists.size() : 5))).push_back(task);
    } else if (kind == 5) {
      report.cancels = {{task, make_failure(Failure::Kind::cancelled, "")}};
    } else if (kind == 6) {
      report.waits = {{task, {any_of(tasks_)}, false}};
    } else if (kind == 7) {
      report.saved_actors = {{.id = any_of(actors_), .futures = perhaps_one()}};
      if (below(4) != 0) report.returns = {report.saved_actors.front().id};
    } else if (kind < 10) {
      const auto form = below(2) == 0 ? Result::Kind::value : Result::Kind::stored;
      report.results = {{.id = task, .kind = form, .size = 5000, .futures = perhaps_one()}};
    } else {
      report.built_actors = {any_of(actors_)};
    }
  }

  std::mt19937 random_;
  std::array<std::uint64_t, 3> submitted_{};
  TaskIds tasks_;
  TaskIds actors_;
  std::set<TaskId> requests_;
};

void run_random_rows(unsigned streams) {
  unsigned refused = 0;
  for (unsigned seed = 0; seed < streams; ++seed) {
    CAPTURE(seed);
    RandomRows rows{seed};
    std::string stream;
    for (int i = 0; i < 50; ++i) stream += rows.next_message();
    CHECK_NOTHROW(refused += fuzz::messages.run(stream) ? 0 : 1);
  }
  CHECK((refused > 0 && refused < streams));
}

}  // namespace

TEST_CASE("random rows about actors and primitives leave the scheduler sound") { run_random_rows(500); }
TEST_CASE("many random rows about actors and primitives leave the scheduler sound", "[.]") { run_random_rows(30'000); }

TEST_CASE("malformed actors and calls and requests are refused") {
  const auto id = [](std::uint64_t sequence) { return make_task_id(PeerId{1}, sequence); };
  const auto actor_policy = [](ActorRole role) { return shared({.needs = {.is_actor = true}, .actor_role = role}); };
  const Value acquire = encode_request({.operation = PrimitiveOperation::acquire, .name = "l"});
  const TaskId actor = id(1);
  const TaskId task = id(2);
  const TaskId request = id(3);
  Report first;
  first.submits = {{.id = actor, .function = function, .policy = actor_policy(ActorRole::movable)},
                   {.id = task, .function = function},
                   {.id = request, .function = FunctionId::primitive, .arguments = acquire}};
  Report built;
  built.built_actors = {actor};
  const std::string start = fuzz::report_message(0, first) + fuzz::report_message(1, built);
  REQUIRE(fuzz::messages.run(start));

  const std::vector<TaskSpec> submissions{
      {.function = function, .policy = actor_call_policy()},
      {.function = function, .futures = {task}, .policy = actor_call_policy()},
      {.function = function, .futures = {actor}, .policy = shared({.actor_role = ActorRole::call})},
      {.function = FunctionId::scatter, .futures = {actor}, .policy = actor_call_policy()},
      {.function = function, .policy = actor_policy(ActorRole::saved)},
      {.function = function, .policy = actor_policy(ActorRole::none)},
      {.function = function, .policy = shared({.actor_role = ActorRole::fixed})},
      {.function = FunctionId::primitive, .arguments = {Bytes{"short"}}},
      {.function = FunctionId::primitive, .arguments = acquire, .inputs = {task}},
      {.function = FunctionId::primitive, .arguments = encode_request({.operation = PrimitiveOperation::get})},
      {.function = FunctionId::primitive,
       .arguments = encode_request({.kind = PrimitiveKind::semaphore, .operation = PrimitiveOperation::acquire})},
      {.function = function, .inputs = {request}},
  };
  for (std::size_t i = 0; i < submissions.size(); ++i) {
    CAPTURE(i);
    Report report;
    report.submits.push_back(submissions[i]);
    report.submits.back().id = id(4);
    CHECK_FALSE(fuzz::messages.run(start + fuzz::report_message(0, report)));
  }

  for (const ActorRole role : {ActorRole::none, ActorRole::call}) {
    Report report;
    report.setups = {{.id = id(4),
                      .function = function,
                      .policy = shared({.needs = {.cpus = 0}, .is_setup = true, .actor_role = role})}};
    CHECK(fuzz::messages.run(start + fuzz::report_message(0, report)) == (role == ActorRole::none));
  }

  std::array<Report, 3> from_worker;
  from_worker[0].built_actors = {actor};
  from_worker[1].returns = {actor};
  from_worker[2].saved_actors = {{.id = actor}};
  for (const Report& report : from_worker) CHECK_FALSE(fuzz::messages.run(start + fuzz::report_message(1, report)));

  for (const TaskId inside : {task, request}) {
    Report saved;
    saved.saved_actors = {{.id = actor, .futures = {inside}}};
    CHECK(fuzz::messages.run(start + fuzz::drain_message(1) + fuzz::report_message(1, saved)) == (inside == task));
  }
}
