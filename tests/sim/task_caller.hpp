#pragma once

#include "tests/sim/programs.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace sim {

/// Runs one job, or one step of an actor, on a thread of a simulated worker. It stands in for TaskExecutor.
class TaskCaller final : public Caller {
 public:
  /// For the task on top of the thread.
  TaskCaller(Worker& own_worker, worker::TaskThread& thread);

  /// Runs the task until it blocks. Returns its outcome once it has one.
  [[nodiscard]] std::optional<worker::Outcome> step();

  [[nodiscard]] TaskId owner() override { return futures().ensure_id(*task_.future); }
  [[nodiscard]] TaskId identity() override;
  [[nodiscard]] bool is_durable() const override { return policy_of(task_.policy).durable; }
  Routine<> yield() override;

 private:
  void resume_after(Duration delay) override;
  void stay_suspended() override;
  Routine<> park(client::Wait& wait, Time deadline) override;
  Routine<> run_inline(FutureState& future) override;
  Routine<std::optional<Value>> load(FutureState& future) override;
  [[nodiscard]] FutureState& start(Call&& call) override;
  void stop(FutureState& future) override;
  [[nodiscard]] FailurePtr stop_reason() const override { return task_.stopped() ? task_.stop_reason : nullptr; }

  Routine<worker::Outcome> run();
  /// Returns false if an argument or an input has been lost on disk.
  Routine<bool> read_arguments(Invocation& invocation);
  Routine<Returned> invoke(Invocation& invocation);
  void keep_object(Job job, std::vector<Reference> peers);
  [[nodiscard]] Returned end_object();

  Worker& worker_;
  worker::TaskThread& thread_;
  worker::LocalTask& task_;
  Routine<worker::Outcome> routine_;
};

}  // namespace sim
