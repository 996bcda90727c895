#include "scheduler/core/data/small_results.hpp"

#include <utility>

namespace weft::detail::scheduler {
namespace {

// A lower limit would save nothing: the scheduler's record of a value on a worker takes about this many bytes.
constexpr std::uint32_t reduced_limit = 256;

}  // namespace

void SmallResults::update_limit() {
  const std::uint64_t budget = limit_ == small_value_limit ? settings_.result_budget : settings_.result_budget / 2;
  const std::uint32_t limit = bytes_ > budget ? reduced_limit : std::uint32_t{small_value_limit};
  if (std::exchange(limit_, limit) == limit) return;
  for (const auto& [name, worker] : workers_.by_name()) outbox_.to(*worker).small_limit = limit;
}

void SmallResults::send_limit(WorkerState& worker) {
  if (limit_ != small_value_limit) outbox_.to(worker).small_limit = limit_;
}

}  // namespace weft::detail::scheduler
