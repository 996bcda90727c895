// The functions that the members of a gang call.

#include <fmt/core.h>

#include <weft/error.hpp>
#include <weft/gang.hpp>

#include "common/base/units.hpp"
#include "worker/runtime/worker.hpp"

namespace weft {
namespace detail {
namespace {

// Gathered values pass through the scheduler, once for each member, so their total size is limited.
constexpr std::uint64_t max_gathered_bytes = std::uint64_t{64} << 20;

const worker::LocalTask& calling_member(const char* function) {
  const worker::LocalTask* task = worker::Worker::current_task();
  if (task == nullptr || !task->gang_start) {
    throw Error{
        fmt::format("{} was called outside a member of a gang. Submit the task with client.gang, and call it on the "
                    "task's own thread.",
                    function)};
  }
  return *task;
}

}  // namespace

}  // namespace detail

Gang this_task::gang() {
  const detail::Collective& gang_start = *detail::calling_member("weft::this_task::gang()").gang_start;
  std::vector<std::string> hosts;
  hosts.reserve(gang_start.values.size());
  for (const detail::Value& host : gang_start.values) hosts.emplace_back(host.head.view());
  return {static_cast<int>(gang_start.rank), std::move(hosts)};
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): owning a Gang proves membership.
void Gang::barrier() const {
  (void)detail::calling_member("Gang::barrier");
  (void)detail::worker::Worker::instance()->executor().run_collective(detail::Collective::Kind::barrier, {});
}

std::vector<detail::Value> Gang::exchange(detail::Writer& value) const {
  (void)detail::calling_member("Gang::all_gather");
  if (!value.futures.empty())
    throw Error{"Gang::all_gather cannot pass futures. Give them to the members as arguments."};
  detail::Value own = value.finish();
  if (const std::uint64_t limit = detail::max_gathered_bytes / hosts_.size(); own.size() > limit) {
    throw Error{
        fmt::format("Gang::all_gather was given {}, and in a gang of {} takes at most {} from each. Connect to "
                    "Gang::hosts() for bulk data.",
                    detail::format_bytes(own.size()), size(), detail::format_bytes(limit))};
  }
  return detail::worker::Worker::instance()->executor().run_collective(detail::Collective::Kind::gather,
                                                                       std::move(own));
}

}  // namespace weft
