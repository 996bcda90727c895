#include "scheduler/status/worker_history.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_reason_size = 500;

}  // namespace

void WorkerHistory::on_join(const std::string& worker) {
  ++joins_;
  const std::optional<Departed> earlier = departed_.take(worker);
  if (!earlier) return;
  --departed_count_;
  returned_[worker] = {earlier->totals.finished, earlier->totals.restarts + (earlier->departure.planned ? 0 : 1)};
}

void WorkerHistory::on_exit(const std::string& worker, Departure departure) {
  Totals totals = totals_of(worker);
  totals.finished += departure.finished;
  returned_.erase(worker);
  departure.reason = shortened(departure.reason, max_reason_size);
  departed_.touch(worker) = {totals, std::move(departure)};
  ++departed_count_;
}

WorkerHistory::Totals WorkerHistory::totals_of(const std::string& worker) const {
  const auto found = returned_.find(worker);
  return found == returned_.end() ? Totals{} : found->second;
}

void WorkerHistory::describe(dashboard::Json& status) const {
  dashboard::Json list = dashboard::Json::array();
  const auto& names = departed_.by_recency();
  for (auto name = names.rbegin(); name != names.rend() && list.size() < max_listed_departures; ++name) {
    const auto& [totals, departure] = departed_.entries().at(*name).value;
    list.push_back({{"name", *name},
                    {"host", departure.host},
                    {"at", departure.at},
                    {"reason", departure.reason},
                    {"planned", departure.planned},
                    {"finished", totals.finished},
                    {"restarts", totals.restarts}});
  }
  status["worker_joins"] = joins_;
  status["departed_workers_unlisted"] = departed_count_ - list.size();
  status["departed_workers"] = std::move(list);
}

}  // namespace weft::detail::scheduler
