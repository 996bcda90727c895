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
  std::uint64_t scenarios = setting("WEFT_SIM_SCENARIOS", 400);
  std::uint64_t tasks = 0;
  std::uint64_t deaths = 0;
  std::uint64_t reused = 0;
  std::uint64_t payloads_read = 0;
  std::uint64_t borrowers = 0;
  std::uint64_t saturations = 0;
};

// WEFT_SIM_FIRST=N WEFT_SIM_SCENARIOS=1 replays scenario N, and WEFT_SIM_TRACE=1 prints its messages.
Totals run_scenarios(bool with_faults) {
  Totals totals;
  const std::uint64_t first = setting("WEFT_SIM_FIRST", 0);
  for (std::uint64_t scenario = first; scenario < first + totals.scenarios; ++scenario) {
    CAPTURE(scenario);
    sim::Store store;
    sim::Cluster cluster{scenario, with_faults, store};
    CHECK_NOTHROW(cluster.run());
    totals.tasks += cluster.tasks_finished();
    totals.deaths += cluster.deaths();
    totals.payloads_read += cluster.payloads_read();
    totals.borrowers += cluster.borrowers();
    totals.saturations += cluster.saturations();
    if (!cluster.features.checkpoint) continue;
    store.forget_some(cluster.random);
    sim::Cluster resumed{scenario, with_faults, store};
    CHECK_NOTHROW(resumed.run());
    totals.reused += resumed.results_reused();
  }
  return totals;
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
