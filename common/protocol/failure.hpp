#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include <weft/detail/bytes.hpp>

namespace weft::detail {

/// Each kind stands for one of the error types in <weft/error.hpp>.
enum class FailureKind : std::uint8_t {
  threw,
  crashed,
  cancelled,
  timed_out,
  unschedulable,
  data_lost,
  actor_lost,
  connection_lost
};

/// One exception in a chain of nested ones.
struct Thrown {
  struct Object {
    std::string type;  ///< The key under which the exception type is registered.
    Value value{};
  };

  FailureKind kind;
  std::string text;
  /// The exception, encoded as each WEFT_EXCEPTION type that it is or derives from.
  std::vector<Object> objects{};
};

/// Why a task has no value.
struct Failure {
  using Kind = FailureKind;
  static constexpr Kind last_kind = Kind::connection_lost;
  static constexpr std::size_t max_thrown = 32;

  Kind kind;
  std::string text;
  /// The exception that a task threw and then its causes, outermost first. Empty if `text` says all that is known.
  std::vector<Thrown> thrown{};
  /// For a crash, the worker on which it last happened. Another worker may be the one that gives the task up.
  std::string crashed_on{};
};

/// One failure is shared by all the tasks that it reaches.
using FailurePtr = std::shared_ptr<const Failure>;

/// Makes a failure. Text past 64 KiB is cut.
[[nodiscard]] FailurePtr make_failure(Failure::Kind kind, const std::string& text);

/// The same failure, with one more line of text.
[[nodiscard]] FailurePtr with_line(const Failure& failure, const std::string& line);

/// Throws the failure as its public error type.
[[noreturn]] void raise(const Failure& failure);

/// The failure for the exception that is being handled, which left `task` (such as "task walk on worker w").
/// An error of another task keeps its kind and gains a line that names this one.
[[nodiscard]] FailurePtr failure_of_current_exception(const std::string& task);

}  // namespace weft::detail
