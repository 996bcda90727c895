#include "scheduler/cluster/job_end_announcer.hpp"

#include <chrono>
#include <utility>

namespace weft::detail::scheduler {

void JobEndAnnouncer::announce(const Member& supervisor, Time now) {
  const AutoscalerStatus::Job* job = jobs_.find(supervisor.hello->supervisor().job());
  if (job == nullptr || !job->end) return;
  Time& announced = announced_.try_emplace(supervisor.id, never).first->second;
  if (std::exchange(announced, *job->end) == *job->end) return;
  const Duration left = *job->end == never ? forever : *job->end - now;
  wire::Envelope envelope;
  envelope.mutable_control()->set_job_time_left_ns(std::chrono::nanoseconds{left}.count());
  commands_.emplace_back(SendMessage{supervisor.id, std::move(envelope)});
}

void JobEndAnnouncer::announce_to_all(Time now) {
  std::erase_if(announced_, [&](const auto& entry) { return membership_.find(entry.first) == nullptr; });
  for (const auto& [key, supervisor] : membership_.supervisors()) announce(*supervisor, now);
}

}  // namespace weft::detail::scheduler
