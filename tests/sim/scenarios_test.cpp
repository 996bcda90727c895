#include "common/base/number.hpp"
#include "common/os/process.hpp"
#include "tests/sim/cluster.hpp"
#include "tests/sim/worker.hpp"
#include "tests/support/catch.hpp"

namespace {

std::uint64_t setting(const char* variable, std::uint64_t fallback) {
  return weft::detail::whole_integer<std::uint64_t>(weft::detail::environment_variable(variable).value_or(""))
      .value_or(fallback);
}

struct Totals {
  std::uint64_t scenarios = 0;
  std::uint64_t tasks = 0;
  std::uint64_t deaths = 0;
  std::uint64_t reused = 0;
  std::uint64_t payloads_read = 0;
  std::uint64_t borrowers = 0;
  std::uint64_t saturations = 0;
};

// WEFT_SIM_FIRST=N WEFT_SIM_SCENARIOS=1 replays scenario N, and WEFT_SIM_TRACE=1 prints its messages.
Totals run_scenarios(bool with_faults, bool with_shared_state = false) {
  Totals totals{setting("WEFT_SIM_SCENARIOS", with_shared_state ? (with_faults ? 300 : 100) : 400)};
  const std::uint64_t first = setting("WEFT_SIM_FIRST", 0);
  for (std::uint64_t scenario = first; scenario < first + totals.scenarios; ++scenario) {
    CAPTURE(scenario);
    sim::Store store;
    sim::Cluster cluster{scenario, with_faults, store};
    if (with_shared_state) cluster.add_shared_state();
    CHECK_NOTHROW(cluster.run());
    totals.tasks += cluster.tasks_finished();
    totals.deaths += cluster.deaths();
    totals.payloads_read += cluster.payloads_read();
    totals.borrowers += cluster.borrowers();
    totals.saturations += cluster.saturations();
    if (!cluster.features.checkpoint) continue;
    store.forget_some(cluster.random);
    sim::Cluster resumed{scenario, with_faults, store};
    if (with_shared_state) resumed.add_shared_state();
    CHECK_NOTHROW(resumed.run());
    totals.reused += resumed.results_reused();
  }
  return totals;
}

// Each situation must have occurred at least once for every `rarity` scenarios.
void check_occurrences(const Totals& totals, std::uint64_t rarity, std::initializer_list<std::string_view> situations) {
  if (totals.scenarios < 100) return;
  for (const std::string_view situation : situations) {
    CAPTURE(situation);
    CHECK(sim::situations()[situation] >= totals.scenarios / rarity);
  }
}

}  // namespace

TEST_CASE("random nested graphs give the serial answer and are then forgotten") {
  const Totals totals = run_scenarios(false);
  if (totals.scenarios >= 100) CHECK((totals.tasks > 10 * totals.scenarios && totals.reused > totals.scenarios));
}

TEST_CASE("random nested graphs survive kills crashes freezes drains and cancels") {
  const Totals totals = run_scenarios(true);
  if (totals.scenarios < 100) return;
  CHECK(totals.deaths > totals.scenarios);
  CHECK(std::min({totals.payloads_read, totals.borrowers, totals.saturations}) > totals.scenarios / 20);
  CHECK(sim::Worker::children_on_parked_threads > totals.scenarios / 4);
  const sim::Worker::SpillTotals& spills = sim::Worker::spill_totals();
  CHECK(std::min(spills.written, spills.read) > totals.scenarios);
  CHECK(std::min(spills.refused, spills.damaged) > totals.scenarios / 20);
  const sim::Cluster::PlanTotals& plans = sim::Cluster::plan_totals();
  CAPTURE(plans.planned, plans.pushes_used, plans.returned, plans.lost);
  CHECK(std::min(plans.planned, plans.pushes_used) > totals.scenarios);
  CHECK(std::min(plans.returned, plans.lost) > totals.scenarios / 20);
}

TEST_CASE("actors and primitives keep their promises beside random graphs") {
  sim::situations().clear();
  const Totals totals = run_scenarios(false, true);
  check_occurrences(
      totals, 5,
      {"a call has a large input", "a call has a large result", "a call has a pending input", "a call returns a future",
       "a call runs after its future was dropped", "an actor calls an actor", "an actor is destroyed",
       "a future is read from a queue", "a future is read from a variable", "a hold ends with its task",
       "a hold is granted after a wait", "a queue is full", "a task that polls yields its slot",
       "a wait for a primitive times out", "an answer crosses with a timeout", "an exchange meets another value"});
}

TEST_CASE("actors and primitives keep their promises through kills crashes freezes drains and cancels") {
  sim::situations().clear();
  const Totals totals = run_scenarios(true, true);
  check_occurrences(totals, 40,
                    {"an actor is lost", "a call gives ActorLost", "a call runs after its actor has moved",
                     "a task finds a call of its earlier try", "a call waits for a task that needs a GPU",
                     "a constructor throws", "a durable task reads a call's result", "a task returns a handle",
                     "a handle passes through a variable", "an actor keeps a resource", "an actor keeps slots",
                     "a holder dies", "a semaphore has several holders", "a wait for a primitive is stopped"});
  check_occurrences(totals, 200,
                    {"an actor moves with a handle", "an actor moves with what it reserves",
                     "a task ignores its stop flag beside an actor", "an item is lost on its way",
                     "an item is lost with its task", "an item goes back to its queue", "a cycle of two locks is found",
                     "a cycle of a task and its child is found", "a cycle of a semaphore and an actor is found",
                     "a cycle of one actor is found", "a cycle of two actors is found"});
  check_occurrences(totals, 300, {"an actor that cannot move stays to the end of a drain"});
}
