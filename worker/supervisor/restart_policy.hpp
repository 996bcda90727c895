#pragma once

#include <cstdint>
#include <string>

#include "common/base/time.hpp"
#include "worker/supervisor/process_exit.hpp"

namespace weft::detail::supervisor {

/// Decides when one managed worker's process is started again, and when to give up on it. It does no I/O and reads no
/// clock.
///
/// A worker that had joined the cluster is always restarted. A process that dies before joining is a failed start,
/// which doubles the delay before the next one.
class RestartPolicy {
 public:
  /// The policy gives up after this many failed starts in a row.
  static constexpr int max_failed_starts = 5;
  /// The delay after the first failed start.
  static constexpr Duration initial_delay = std::chrono::milliseconds{50};
  /// A process that takes longer than this to reach weft::init causes a warning.
  static constexpr Duration slow_start = std::chrono::seconds{10};

  enum class Decision : std::uint8_t {
    restart,               ///< The exit was expected.
    restart_with_warning,  ///< The exit was a failure that the user should hear of.
    give_up_refused,       ///< The worker said that a new process would fail too.
    give_up_failed_starts,
  };

  enum class Startup : std::uint8_t { normal, slow, timed_out };

  /// `start_timeout` is how long a process may take to reach weft::init.
  explicit RestartPolicy(Duration start_timeout) : start_timeout_{start_timeout} {}

  /// The earliest time at which a process may be started. It is `never` after giving up.
  [[nodiscard]] Time next_start() const { return next_start_; }

  void on_started(Time now) { started_ = now; }
  /// Judges a process that has not reached weft::init yet. The result is `slow` at most once. After `timed_out` the
  /// caller must kill the process, and the policy gives up at that exit.
  [[nodiscard]] Startup check_startup(Time now);
  [[nodiscard]] Decision on_exit(const ProcessExit& exit, Time now);

  /// Allows no further start until `reset`.
  void give_up() { next_start_ = never; }
  /// Forgets past failures, for a new program.
  void reset();

  /// Explains `give_up_failed_starts`, as a clause that follows the program's name and a comma. `memory_ulimit`
  /// describes a resource limit that may be the cause, or is empty.
  [[nodiscard]] std::string explain_failed_starts(const ProcessExit& exit, Time now,
                                                  const std::string& memory_ulimit) const;

 private:
  Duration start_timeout_;
  Time started_{};
  Time next_start_{};
  int failed_starts_ = 0;
  bool warned_of_slow_start_ = false;
};

}  // namespace weft::detail::supervisor
