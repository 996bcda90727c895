// The part of Server that says how many worker jobs are needed, and hears what has become of them.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/base/text.hpp"
#include "scheduler/server.hpp"

namespace weft::detail {
namespace {

constexpr double share_that_is_pressure = 0.7;
constexpr std::size_t bad_cards_that_condemn_a_host = 2;

// Memory counts in sum: while some workers have room, another job would bring only more of the same.
struct MemoryUse {
  double resident = 0;
  double limit = 0;
  double stored_in_slots = 0;  // Results, as the slots of the workers that they would fill.

  void add(const Peer& worker, std::uint64_t resident_bytes) {
    const ResourceSet& capacity = worker.profile.capacity;
    const double comfortable =
        share_that_is_pressure * static_cast<double>(std::max<std::uint64_t>(capacity.memory, 1));
    stored_in_slots += static_cast<double>(worker.stored_bytes) / comfortable * capacity.cpus;
    if (worker.draining) return;
    resident += static_cast<double>(resident_bytes);
    limit += comfortable;
  }
};

}  // namespace

std::string Supply::text() const {
  constexpr std::size_t max_listed = 5;
  std::vector<std::string> listed;
  for (const Job& job : jobs) {
    const bool has_reason = !job.reason.empty() && job.reason != "None";
    if (listed.size() < max_listed)
      listed.push_back(fmt::format("{} is {}{}", job.id, job.state, has_reason ? " (" + job.reason + ")" : ""));
  }
  const std::string why = obstacle.empty() || !failure.empty() ? "" : " " + obstacle;  // A failure has said it.
  return fmt::format("Slurm has {} of ours{}{}.{}", counted(jobs.size(), "job"), listed.empty() ? "" : ": ",
                     joined(listed), why);
}

void Server::set_supply(Supply supply) {
  // A job may connect before Slurm has told the keeper of it, so only those that have left the list are forgotten.
  std::set<std::string_view> listed;
  for (const Supply::Job& job : supply.jobs) listed.insert(job.id);
  for (const Supply::Job& job : supply_ ? supply_->jobs : std::vector<Supply::Job>{}) {
    if (!listed.contains(job.id)) jobs_.erase(job.id);
  }
  supply_ = std::move(supply);
  outlook_changed_ = true;
  request_pass();
}

void Server::retire_job(const std::string& job) {
  jobs_[job].retired = true;
  for (const auto& [key, supervisor] : supervisors_) {
    if (supervisor->hello->supervisor().job() == job) send_home(*supervisor);
  }
  request_pass();
}

void Server::warn(const std::string& text) {
  core_.warn(text);
  request_pass();
}

// It looks at every worker, so in a large cluster one answer serves for fifty times as long as it took.
Usage Server::usage() {
  const Step step{longest_step_};
  if (step.began < usage_lasts_until_) return usage_;
  usage_ = measure_usage(step.began);
  if (const Duration cost = Clock::now() - step.began; core_.workers().size() > 1000)
    usage_lasts_until_ = step.began + std::min<Duration>(50 * cost, std::chrono::seconds{2});
  return usage_;
}

Usage Server::measure_usage(Time now) {
  Usage usage;
  if (!supply_) return usage;
  std::map<std::string, Usage::Job> jobs;
  for (const auto& [id, record] : jobs_) jobs[id] = {.id = id, .tasks_finished = record.finished_by_departed};
  // A supervisor's seats count as joined, since they stay empty until there is a client.
  for (const auto& [key, supervisor] : supervisors_) {
    const auto job = jobs.find(supervisor->hello->supervisor().job());
    if (job == jobs.end()) continue;
    job->second.workers += supervisor->hello->supervisor().seats_size();
    job->second.draining |= supervisor->retiring;
  }

  std::set<std::string> ours;
  for (const Supply::Job& job : supply_->jobs) ours.insert(job.id);
  std::uint64_t slots_from_elsewhere = 0;
  MemoryUse memory;
  for (const auto& [name, peer] : core_.workers()) {
    const Member& member = *by_peer_.at(peer->id);
    const ResourceSet& capacity = peer->profile.capacity;
    const std::string& id = member.hello->worker().job();
    usage.slots +=
        std::max<std::uint64_t>(std::uint64_t{peer->load.running} + peer->load.spare, peer->assigned_count > 0);
    if (!ours.contains(id) && !peer->draining) slots_from_elsewhere += capacity.cpus;
    if (ours.contains(id)) memory.add(*peer, member.vitals->resident_bytes());
    const auto job = jobs.find(id);
    if (job == jobs.end()) continue;
    job->second.tasks_finished += peer->tasks_finished;
    job->second.holds_results |= !peer->stored.empty();
    if (peer->assigned_count > 0) jobs_.at(id).last_busy = now;
  }
  for (const auto& [needs, pool] : core_.pools()) {
    // A job's workers have names that nobody could have asked for.
    if (pool.ready.empty() || !needs.workers.empty() || !needs.fit(supply_->worker, {})) continue;
    usage.slots += pool.ready.size() * std::max<std::uint64_t>(1, needs.cpus);
    usage.lacks_resources |= needs.reserves() || (pool.famine && !needs.plain());
  }
  usage.slots -= std::min(usage.slots, slots_from_elsewhere);
  // Otherwise the job that relieved the pressure would be given up as idle, and asked for again.
  usage.slots = std::max(usage.slots, static_cast<std::uint64_t>(std::ceil(memory.stored_in_slots)));
  usage.memory_pressure = memory.resident > memory.limit;

  for (auto& [id, job] : jobs) {
    JobRecord& record = jobs_.at(id);
    if (std::exchange(record.finished, job.tasks_finished) != job.tasks_finished) record.last_busy = now;
    job.idle = now - record.last_busy;
    usage.jobs.push_back(std::move(job));
  }
  std::map<std::string, std::size_t> bad_cards;
  for (const auto& [key, record] : quarantines_) bad_cards[key.first] += record.times;
  for (const auto& [host, count] : bad_cards) {
    if (count >= bad_cards_that_condemn_a_host) usage.bad_hosts.push_back(host);
  }
  return usage;
}

}  // namespace weft::detail
