#include "scheduler/server/delayed_assignments.hpp"

#include <algorithm>
#include <functional>
#include <iterator>

#include "common/memory/spilled_value.hpp"

namespace weft::detail::scheduler {
namespace {

// Calls `visit` with each list of rows that a worker would ignore if they came before their task, and with the way to
// get a row's task.
template <class Visit>
void for_each_list_about_tasks(Visit visit) {
  visit(&Orders::children, &SurvivingChild::parent);
  visit(&Orders::stops, &StopRequest::id);
  visit(&Orders::interrupts, &StopRequest::id);
  visit(&Orders::withdrawals, std::identity{});
  visit(&Orders::needs, std::identity{});
}

}  // namespace

Orders DelayedAssignments::extract(Orders& batch) {
  Orders delayed;
  const auto spilled = std::stable_partition(batch.assigns.begin(), batch.assigns.end(),
                                             [](const TaskSpec& spec) { return !is_spilled(spec.arguments); });
  std::move(spilled, batch.assigns.end(), std::back_inserter(delayed.assigns));
  batch.assigns.erase(spilled, batch.assigns.end());
  for (const TaskSpec& spec : delayed.assigns) later_rows_.try_emplace(spec.id);

  for_each_list_about_tasks([&](auto list, auto task_of) {
    std::erase_if(batch.*list, [&](const auto& row) {
      const auto rows = later_rows_.find(std::invoke(task_of, row));
      if (rows != later_rows_.end()) (rows->second.*list).push_back(row);
      return rows != later_rows_.end();
    });
  });
  return delayed;
}

void DelayedAssignments::complete(Orders& read) {
  for (const TaskSpec& spec : read.assigns) {
    Orders rows = std::move(later_rows_.extract(spec.id).mapped());
    for_each_list_about_tasks([&](auto list, auto) { std::ranges::move(rows.*list, std::back_inserter(read.*list)); });
  }
}

}  // namespace weft::detail::scheduler
