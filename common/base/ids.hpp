#pragma once

#include <cstdint>
#include <vector>

namespace weft::detail {

/// Identifies a client or one worker process. The scheduler counts them from 1 and never reuses one.
enum class PeerId : std::uint32_t { none = 0 };

/// Identifies a task: the submitter's peer id, followed by the submitter's own count of tasks. So submitting needs no
/// reply from the scheduler.
enum class TaskId : std::uint64_t { none = 0 };

/// The hash of a function's registered name, which is odd, or one of these.
enum class FunctionId : std::uint64_t {
  scatter = 0,   ///< Scattered data. The task's argument is its value.
  all_of = 4,    ///< A join that succeeds, with no value, once all of its inputs have.
  first_of = 8,  ///< A join whose value is the position of the first of its inputs to end.
  /// A request to a lock, semaphore, event, queue or variable. The scheduler ends it with the answer.
  primitive = 12,
};

/// A join is a task that the scheduler completes itself, without moving the values of its inputs.
[[nodiscard]] constexpr bool is_join(FunctionId id) { return id == FunctionId::all_of || id == FunctionId::first_of; }

/// Identifies a nested task across tries of its parent, each of which gives it a new TaskId. It is a hash of the
/// parent's path, the function, the arguments and the task's number among equal siblings.
enum class TaskPath : std::uint64_t { none = 0 };

using TaskIds = std::vector<TaskId>;

inline constexpr int sequence_bits = 40;
inline constexpr std::uint32_t max_peers = (1U << (64 - sequence_bits)) - 2;

template <class Id>
[[nodiscard]] constexpr auto number(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

/// This bit is set in the FunctionId of a lambda, which is valid in one build only.
inline constexpr std::uint64_t lambda_bit = 2;

[[nodiscard]] constexpr TaskId make_task_id(PeerId origin, std::uint64_t sequence) {
  return TaskId{std::uint64_t{number(origin)} << sequence_bits | sequence};
}

[[nodiscard]] constexpr PeerId origin_of(TaskId id) { return static_cast<PeerId>(number(id) >> sequence_bits); }

[[nodiscard]] constexpr std::uint64_t sequence_of(TaskId id) {
  return number(id) % (std::uint64_t{1} << sequence_bits);
}

/// The path of a task without a parent is its id.
[[nodiscard]] constexpr TaskPath root_path(TaskId id) { return TaskPath{number(id)}; }

}  // namespace weft::detail
