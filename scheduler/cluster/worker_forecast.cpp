#include "scheduler/cluster/worker_forecast.hpp"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {

void WorkerForecast::on_supervisor_joined(std::uint64_t key) {
  if (settings_.has_fixed_size()) supervisors_seen_.insert(key);
  changed_ = true;
}

void WorkerForecast::on_loss(std::string text) {
  constexpr std::size_t max_recent_losses = 3;
  if (recent_losses_.size() == max_recent_losses) recent_losses_.pop_front();
  recent_losses_.push_back(std::move(text));
  changed_ = true;
}

void WorkerForecast::fail_tasks_if_no_worker_can_come() {
  // A supervisor that follows clients stays connected when it cannot run a program, which keeps its allocation for the
  // next program. So the presence of supervisors does not mean that a worker will come.
  if (core_.workers().empty() && !jobs_.any_pending() && specs_.all_failed())
    core_.give_up_on_workers("no worker can run this program");
}

void WorkerForecast::pass() {
  changed_ |= specs_.take_changed();
  changed_ |= jobs_.take_changed();
  if (!std::exchange(changed_, false)) return;
  core_.set_expected_capacity(
      {.job_pools = jobs_.pools(),
       .others_may_join = settings_.has_fixed_size() ? has_missing_ranks() : jobs_.others_may_join(),
       .note = describe_missing_workers()});
}

std::string WorkerForecast::describe_missing_workers() const {
  constexpr std::size_t max_names = 20;
  std::vector<std::string> sentences;
  if (const std::vector<std::string> starting = specs_.starting(max_names); !starting.empty())
    sentences.push_back(fmt::format("Starting now: {}.", joined(starting)));
  if (has_missing_ranks()) {
    sentences.push_back(fmt::format("{} of {} ranks have not connected.",
                                    settings_.supervisors - supervisors_seen_.size(), settings_.supervisors));
  }
  if (!recent_losses_.empty())
    sentences.push_back(fmt::format("Recently: {}.", joined({recent_losses_.begin(), recent_losses_.end()}, "; ")));
  if (jobs_.has_autoscaler()) sentences.push_back(jobs_.describe());
  return joined(sentences, " ");
}

}  // namespace weft::detail::scheduler
