// WorkerForecast and QuarantineTable, without the rest of the cluster.

#include "scheduler/cluster/quarantine_table.hpp"
#include "scheduler/cluster/worker_forecast.hpp"
#include "tests/support/catch.hpp"

namespace weft::detail::scheduler {
namespace {

struct ForecastFixture {
  ClusterSettings settings{.supervisors = 2};
  SchedulerCore core{SchedulerCore::Settings{}};
  BatchJobs jobs;
  WorkerSpecTable specs{core};
  WorkerForecast forecast{settings, core, jobs, specs};
};

TEST_CASE_METHOD(ForecastFixture, "WorkerForecast: a rank that reconnects counts once, and the last losses are told") {
  forecast.on_supervisor_joined(1);
  forecast.on_supervisor_joined(1);
  for (const char* loss : {"a", "b", "c", "d"}) forecast.on_loss(loss);
  CHECK_FALSE(forecast.is_complete());
  CHECK(forecast.describe_missing_workers() == "1 of 2 ranks have not connected. Recently: b; c; d.");
  forecast.on_supervisor_joined(2);
  CHECK(forecast.is_complete());
}

TEST_CASE_METHOD(ForecastFixture, "QuarantineTable: each GPU is warned of once, and keeps its latest reason") {
  QuarantineTable quarantines{settings, core, forecast};
  wire::Quarantine quarantine;
  quarantine.mutable_gpu()->set_uuid("GPU-1");
  quarantine.set_report("GPU-1 is broken");
  for (const char* reason : {"ECC errors", "a wrong sum"}) {
    quarantine.set_reason(reason);
    quarantines.add("node", quarantine);
  }
  CHECK(core.take_warnings() == std::vector<std::string>{"GPU-1 is broken"});
  const QuarantineTable::Entry& entry = quarantines.entries().at({"node", "GPU-1"});
  CHECK((entry.count == 2 && entry.latest.reason() == "a wrong sum"));
  CHECK_THAT(forecast.describe_missing_workers(), ContainsSubstring("GPU GPU-1 on node was quarantined: a wrong sum"));
}

}  // namespace
}  // namespace weft::detail::scheduler
