#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "scheduler/core/records/task.hpp"
#include "scheduler/dashboard/history/rate_estimator.hpp"
#include "scheduler/dashboard/history/time_left_estimator.hpp"

namespace weft::detail::scheduler {

/// Tells how far each function and the whole run have come, and says nothing where that cannot be known. Nested tasks
/// are submitted as the run goes on, so only root tasks show how much is left.
class RunProgress {
 public:
  using Functions = std::map<FunctionId, FunctionRecord>;

  struct Estimate {
    std::optional<double> fraction{};   ///< The share that is done, from 0 to 1. Cancelled tasks are not done.
    std::optional<double> time_left{};  ///< In seconds.
  };
  /// Numbers of root tasks.
  struct Roots {
    std::uint64_t done = 0;  ///< Finished, failed or reused.
    std::uint64_t pending = 0;
    std::uint64_t cancelled = 0;
  };

  explicit RunProgress(Time started) : observed_at_{started}, estimator_{started} {}

  /// What has ended so far no longer counts towards the run.
  void begin_run(const Functions& functions, Time now);
  /// Call it a few times a second, and before any query. `running` is the number of tasks that hold slots.
  void observe(const Functions& functions, std::uint64_t running, Time now);

  [[nodiscard]] const Roots& roots() const { return roots_; }
  [[nodiscard]] Estimate of_run() const;
  [[nodiscard]] Estimate of_function(const FunctionRecord& function) const;
  /// Tasks per second, nested ones included.
  [[nodiscard]] double rate(const FunctionRecord& function) const;

 private:
  struct Function {
    explicit Function(Time start) : estimator{start} {}

    /// The seconds that a root task takes on average, its children included. Zero until one has been computed.
    [[nodiscard]] double cost() const { return computed_in_run != 0 ? work / static_cast<double>(computed_in_run) : 0; }

    dashboard::RateEstimator rate;
    dashboard::TimeLeftEstimator estimator;
    Roots before_run;
    std::uint64_t computed = 0;  ///< Root tasks that have finished or failed, and were not reused.
    std::uint64_t computed_in_run = 0;
    double work = 0;  ///< The costs of `computed_in_run`.
    std::uint64_t nested_ended = 0;
    bool has_nested_in_run = false;
    bool may_get_nested = false;     ///< It has had nested tasks since the cluster was last idle.
    bool may_have_children = false;  ///< Nested tasks were seen since it last had no pending root.
  };

  /// Returns whether the function has nested tasks that are pending, or that have ended since the last observation.
  [[nodiscard]] static bool observe_nested(const FunctionRecord& record, Function& function);
  void observe_roots(const FunctionRecord& record, Function& function, std::uint64_t running, Time now);
  void observe_run(const Functions& functions, std::uint64_t running, Time now);

  std::map<FunctionId, Function> functions_;
  Time observed_at_;
  bool is_idle_ = true;  // No task is pending.

  dashboard::TimeLeftEstimator estimator_;
  Roots roots_;
  std::optional<double> work_fraction_;  // Nothing while a function has pending roots whose cost is unknown.
};

}  // namespace weft::detail::scheduler
