// The part of Worker that runs members of gangs, and what they call.

#include <fmt/core.h>

#include <weft/error.hpp>
#include <weft/gang.hpp>

#include "common/base/units.hpp"
#include "worker/runtime/worker.hpp"

namespace weft {
namespace detail {
namespace {

// They pass through the scheduler, once for each member.
constexpr std::uint64_t max_gathered_bytes = std::uint64_t{64} << 20;

const Job& own_member(const char* function) {
  const Job* job = Worker::current_job();
  if (job == nullptr || !job->roll_call) {
    throw Error{
        fmt::format("{} was called outside a member of a gang. Submit the task with client.gang, and call it on the "
                    "task's own thread.",
                    function)};
  }
  return *job;
}

}  // namespace

// False if the task has been stopped.
bool Worker::attend(Strand& strand, Collective::Kind kind, Value value) {
  Lock lock{*this};
  core_.meet(strand, kind, std::move(value));
  await_turn(lock, static_cast<TaskThread&>(strand));
  return !strand.top->stopped();
}

// The core puts the reason in the place of a stopped job's outcome.
Outcome Worker::call_in_gang(Job& job) {
  if (!attend(*job.strand, Collective::Kind::start)) return {};
  Outcome outcome = call(job);
  if (!outcome.failure && !outcome.input_lost) (void)attend(*job.strand, Collective::Kind::end);
  return outcome;
}

std::vector<Value> Worker::meet(Collective::Kind kind, Value value) {
  Strand& strand = *current_job()->strand;
  if (attend(strand, kind, std::move(value))) return std::exchange(strand.minutes, {});
  const Lock lock{*this};
  raise(*strand.top->stop_reason);
}

}  // namespace detail

Gang this_task::gang() {
  const detail::Collective& roll_call = *detail::own_member("weft::this_task::gang()").roll_call;
  std::vector<std::string> hosts;
  hosts.reserve(roll_call.values.size());
  for (const detail::Value& host : roll_call.values) hosts.emplace_back(host.head.view());
  return {static_cast<int>(roll_call.rank), std::move(hosts)};
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): having a Gang shows that there is one.
void Gang::barrier() const {
  (void)detail::own_member("Gang::barrier");
  (void)detail::Worker::instance()->meet(detail::Collective::Kind::barrier, {});
}

std::vector<detail::Value> Gang::exchange(detail::Writer& value) const {
  (void)detail::own_member("Gang::all_gather");
  if (!value.futures.empty())
    throw Error{"Gang::all_gather cannot pass futures. Give them to the members as arguments."};
  detail::Value own = value.finish();
  if (const std::uint64_t limit = detail::max_gathered_bytes / hosts_.size(); own.size() > limit) {
    throw Error{
        fmt::format("Gang::all_gather was given {}, and in a gang of {} takes at most {} from each. Connect to "
                    "Gang::hosts() for bulk data.",
                    detail::format_bytes(own.size()), size(), detail::format_bytes(limit))};
  }
  return detail::Worker::instance()->meet(detail::Collective::Kind::gather, std::move(own));
}

}  // namespace weft
