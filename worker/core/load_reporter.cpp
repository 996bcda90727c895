#include "worker/core/load_reporter.hpp"

#include <algorithm>

namespace weft::detail::worker {
namespace {

// A worker asks for enough tasks to last this long, which covers the time that the scheduler takes to send more.
constexpr Duration queued_work = std::chrono::milliseconds{2};
// More tasks than this would no longer fit in the processor's cache.
constexpr std::int64_t max_queued_per_slot = 2048;
// A plan reaches this many times as far ahead. A worker that follows one reports only with its ticks, and on a shared
// node the scheduler may have to wait for a core before it can answer.
constexpr std::int64_t plan_windows = 4;
// The counts that serve only for display are reported at least this often while ticks run.
constexpr std::uint64_t max_ticks_between_reports = 100;

}  // namespace

WorkerLoad LoadReporter::load() const {
  const auto fetching = static_cast<std::int64_t>(context_.futures.fetches().unfinished());
  const auto ready = static_cast<std::int64_t>(slots_.ready().size());
  const bool has_backlog = slots_.next_resuming() != nullptr || slots_.next_ready() != nullptr;
  // Tasks that wait for a setup cannot be stolen, so a worker that has some asks for no more.
  const bool setting_up = !setups_.waiting().empty();
  const std::int64_t idle = has_backlog || setting_up ? 0 : std::max<std::int64_t>(0, slots_.free_slots() - fetching);
  const std::int64_t per_slot =
      std::clamp<std::int64_t>(queued_work / std::max(mean_duration_, Duration{1}), 1, max_queued_per_slot);
  const std::int64_t window =
      setting_up ? 0 : std::max(idle, per_slot * context_.settings.slots + idle - ready - fetching);

  WorkerLoad load{.idle_window_end = assigned_ + static_cast<std::uint64_t>(idle),
                  .window_end = assigned_ + static_cast<std::uint64_t>(window)};
  if (!setting_up && !slots_.is_stalled()) {
    // Planned tasks that become ready fill the ordinary window. None is taken while that is full, or the tasks that
    // wait in the scheduler would never get their turn.
    const std::int64_t wanted =
        window > 0 ? std::min(plan_windows * per_slot, max_queued_per_slot) * context_.settings.slots : 0;
    const std::int64_t room = std::max<std::int64_t>(0, wanted - static_cast<std::int64_t>(tasks_.planned_count()));
    // Zero would mean that the worker takes no part in plans.
    load.plan_window_end = std::max<std::uint64_t>(1, assigned_ + static_cast<std::uint64_t>(room));
  }
  if (!offer_nothing_until_) {
    // The held tasks are not counted one by one, so this takes every blocked task for one.
    const auto held =
        static_cast<std::uint32_t>(limiter_.has_held() ? tasks_.unstarted_count() - slots_.ready().size() : 0);
    load.stealable = slots_.stealable(false) + held;
    load.stealable_nested = slots_.stealable(true) + held;
  }
  for (const TaskThread& thread : slots_.holders()) load.running += !thread.in_grace;
  actors_.for_each_computing([&](const TaskThread& thread) { load.running += thread.slots == 0; });
  load.seceded = static_cast<std::uint32_t>(tasks_.started_count()) - load.running;
  load.unstarted = static_cast<std::uint32_t>(tasks_.unstarted_count());
  load.takes_roots = slots_.takes_roots();
  load.full = admission_.is_full();
  load.saturated = limiter_.is_saturated();
  return load;
}

bool LoadReporter::is_report_due() const {
  if (context_.tick_count >= reported_tick_ + max_ticks_between_reports) return true;
  const WorkerLoad now = load();
  return now.idle_window_end != std::max(reported_.idle_window_end, assigned_) ||
         (reported_.window_end <= assigned_ && now.window_end > assigned_) ||
         (now.stealable > 0) != (reported_.stealable > 0) ||
         (now.stealable_nested > 0) != (reported_.stealable_nested > 0) || now.takes_roots != reported_.takes_roots ||
         (now.plan_window_end != 0) != (reported_.plan_window_end != 0) || now.full != reported_.full ||
         now.saturated != reported_.saturated;
}

void LoadReporter::report_load() {
  if (const WorkerLoad now = load(); now != reported_) context_.outbox.report().load = reported_ = now;
  reported_tick_ = context_.tick_count;
}

ActivitySnapshot LoadReporter::activity() const {
  ActivitySnapshot snapshot;
  for (const TaskThread& thread : slots_.holders()) {
    if (thread.in_grace) continue;
    snapshot.computing.push_back(
        {thread.top->stats->function, static_cast<double>(thread.slots) / context_.settings.slots});
  }
  actors_.for_each_computing([&](const TaskThread& thread) {
    if (thread.slots == 0) snapshot.computing.push_back({thread.top->stats->function, 1.0 / context_.settings.slots});
  });
  snapshot.transferring = context_.futures.fetches().unfinished() != 0;
  // A parent whose child runs inline has no thread of its own that waits, so it does not count as seceded.
  snapshot.seceded = slots_.busy_thread_count() > snapshot.computing.size();
  return snapshot;
}

}  // namespace weft::detail::worker
