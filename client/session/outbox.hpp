#pragma once

#include <absl/container/flat_hash_set.h>

#include <vector>

#include "client/functions/registry.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail::client {

/// Collects the I/O that the core of a client or worker wants done: the next report to the scheduler, fetches from
/// other workers, and ticks. The core's owner checks `has_commands` after each event.
///
/// A row that is added to the report waits for the next `flush`, or else for the next tick. Ticks run every
/// millisecond while anything happens, and stop when nothing does.
class Outbox {
 public:
  static constexpr Duration tick_interval = std::chrono::milliseconds{1};

  struct Commands {
    bool send_report = false;
    bool start_ticking = false;
    std::vector<FetchOrder> fetches{};
  };

  /// The batch that is being filled. Whoever sends it clears it.
  [[nodiscard]] Report& report() { return report_; }
  /// Adds the function's name to the report, unless an earlier report had it.
  void announce(const Function& function);
  void add_fetch(FetchOrder order);

  /// Has the report sent at the end of the current event.
  void flush() { send_report_ = has_commands_ = true; }
  /// For a thread that is about to block: flushes if the report has a row whose answer the thread may wait for.
  void flush_requests() {
    if (!report_.submits.empty() || !report_.holds.empty()) flush();
  }
  /// Makes sure that another tick follows.
  void arm_tick() {
    tick_armed_ = true;
    if (!ticking_) ticking_ = start_ticking_ = has_commands_ = true;
  }
  /// Flushes what has gathered, and returns the time of the next tick, or `never`.
  [[nodiscard]] Time tick(Time now);

  [[nodiscard]] bool has_commands() const { return has_commands_; }
  [[nodiscard]] Commands take_commands();
  /// Drops the unsent report and fetches.
  void discard();

 private:
  Report report_;
  std::vector<FetchOrder> fetches_;
  absl::flat_hash_set<const Function*> announced_;
  const Function* last_announced_ = nullptr;  // Saves the hash lookup in a run of calls of one function.
  bool has_commands_ = false;
  bool send_report_ = false;
  bool start_ticking_ = false;
  bool ticking_ = false;
  bool tick_armed_ = false;
};

}  // namespace weft::detail::client
