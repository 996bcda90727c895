#pragma once

#include <optional>

#include "worker/core/actors/actor_host.hpp"
#include "worker/core/memory/memory_admission.hpp"
#include "worker/core/reporting/activity_snapshot.hpp"
#include "worker/core/scheduling/setup_queue.hpp"
#include "worker/core/scheduling/slot_scheduler.hpp"
#include "worker/core/scheduling/thread_limiter.hpp"
#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/task_table.hpp"

namespace weft::detail::worker {

/// Computes the WorkerLoad with which a worker asks the scheduler for more tasks or offers its own, and decides when a
/// change in it is worth a report. It only reads the other components.
class LoadReporter {
 public:
  LoadReporter(const Context& context, const TaskTable& tasks, const SlotScheduler& slots, const ThreadLimiter& limiter,
               const MemoryAdmission& admission, const SetupQueue& setups, const ActorHost& actors)
      : context_{context},
        tasks_{tasks},
        slots_{slots},
        limiter_{limiter},
        admission_{admission},
        setups_{setups},
        actors_{actors} {}

  void on_assigned(std::size_t count) { assigned_ += count; }
  /// A thread has computed for this long, inline children included, before its task ended or began to wait.
  void on_slot_freed(Duration duration) { mean_duration_ += (duration - mean_duration_) / 8; }
  /// Offers no task for stealing until then, so that the scheduler does not repeat a recall that found none.
  void offer_nothing_until(Time time) { offer_nothing_until_ = time; }
  void tick(Time now) {
    if (offer_nothing_until_ && *offer_nothing_until_ <= now) offer_nothing_until_.reset();
  }
  [[nodiscard]] Time next_deadline() const { return offer_nothing_until_.value_or(never); }

  /// Whether the scheduler would act differently if it knew the current load, or has not been updated for long.
  [[nodiscard]] bool is_report_due() const;
  /// Adds the load to the report that is about to be sent, if the load has changed.
  void report_load();
  [[nodiscard]] ActivitySnapshot activity() const;

 private:
  [[nodiscard]] WorkerLoad load() const;

  const Context& context_;
  const TaskTable& tasks_;
  const SlotScheduler& slots_;
  const ThreadLimiter& limiter_;
  const MemoryAdmission& admission_;
  const SetupQueue& setups_;
  const ActorHost& actors_;
  std::uint64_t assigned_ = 0;                             // The number of assignments since the worker joined.
  Duration mean_duration_ = std::chrono::milliseconds{2};  // A moving average over recent tasks.
  std::optional<Time> offer_nothing_until_;
  WorkerLoad reported_{};
  std::uint64_t reported_tick_ = 0;
};

}  // namespace weft::detail::worker
