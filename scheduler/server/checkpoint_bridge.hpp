#pragma once

#include <wire.pb.h>

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "scheduler/core/scheduler_core.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::checkpoint {
class Store;
}

namespace weft::detail::scheduler {

/// Connects SchedulerCore to the checkpoint store. It carries requests and answers between the two, holds durable tasks
/// back while the disk is behind, delays a shutdown until large results are saved, and warns of misconfiguration.
/// Without a checkpoint it only warns.
class CheckpointBridge {
 public:
  struct Handlers {
    /// Called on another thread when the store has new answers or has caught up, so that `exchange` is due.
    std::function<void()> wake;
    std::function<void(const std::string&)> warn_user;
  };

  /// An empty `file` means no checkpoint. Throws Error if the checkpoint cannot be opened.
  CheckpointBridge(SchedulerCore& core, const std::string& file, Handlers handlers);
  ~CheckpointBridge();

  [[nodiscard]] bool is_open() const { return store_ != nullptr; }
  /// Writes what the store has been given, and releases the checkpoint's lock.
  void close();
  /// Blocks until what the store has been given is on the disk, or for `timeout`.
  void flush(Duration timeout);
  /// Sets the build that new results are recorded under.
  void set_build(const std::string& build);

  // These need an open checkpoint.

  /// Gives the store the core's new requests. Returns true if some may have been answered at once, in which case `wake`
  /// is not called for them.
  [[nodiscard]] bool submit_requests();
  /// Call it in every pass. Submits requests and applies answers. Returns true if another pass is needed.
  [[nodiscard]] bool exchange(Time now);
  /// Queues a callback for when the large results that are on their way to the checkpoint have been saved.
  void await_saves(std::function<void()> done, Time now);
  /// Call it after `exchange`. Returns the queued callbacks once the saves have ended or timed out.
  [[nodiscard]] std::vector<std::function<void()>> take_finished_waiters(bool has_clients, Time now);

  /// Call it on every tick. Warns of a stalled disk, of a checkpoint without durable tasks, and of the reverse.
  void warn_of_problems(bool run_is_over, Time now);

  [[nodiscard]] static bool handles(const wire::Request& request) {
    return request.has_checkpoint_file() || request.has_result_layouts();
  }
  /// Returns the text of the reply. Throws ProtocolError.
  [[nodiscard]] std::string answer(const wire::Request& request, bool from_client, Time now);
  /// The "checkpoint" field of the status.
  [[nodiscard]] dashboard::Json describe(Time now) const;

 private:
  /// Callers that wait for large results to be saved.
  struct SaveWait {
    Time since;
    Time last_progress;
    std::vector<std::function<void()>> callbacks{};
    /// Valid once the saves have ended, and the store has been asked to write all that it has.
    std::future<void> flushed{};
  };

  /// Returns false if there was no answer for the core.
  bool apply_answers(Time now);
  [[nodiscard]] std::string describe_problem(Time now) const;

  SchedulerCore& core_;
  Handlers handlers_;
  std::unique_ptr<checkpoint::Store> store_;
  // Closing a store whose disk hangs takes minutes, so that is left to the destructor, when the peers have been told.
  std::unique_ptr<checkpoint::Store> hung_store_;
  bool has_hung_ = false;  // The latest flush has timed out.

  std::optional<Time> behind_since_;
  Time next_stall_warning_{};
  std::optional<Time> first_task_seen_;
  bool warned_of_misconfiguration_ = false;
  std::optional<SaveWait> save_wait_;
  bool has_waited_for_saves_ = false;  // A shutdown waits only once, although several of its steps ask to.
};

}  // namespace weft::detail::scheduler
