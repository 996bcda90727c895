#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "common/protocol/messages.hpp"

/// What actors and primitives promise, checked from what the simulated code does and sees. Nothing here looks into a
/// core. A broken promise throws std::runtime_error.
namespace sim {

using namespace weft::detail;

/// How often each situation has occurred, over all scenarios so far.
[[nodiscard]] std::map<std::string_view, std::uint64_t>& situations();
inline void note(std::string_view situation, bool has_occurred = true) { situations()[situation] += has_occurred; }

void require(bool promise_is_kept, std::string_view otherwise);

/// The text of every exception that simulated code throws on purpose.
inline constexpr const char* planned_failure = "as planned";

/// What has happened to one program that excuses a failure. Programs share no actor and no primitive.
struct Program {
  PeerId client{};
  bool cancels = false;  ///< It has cancelled a task, or has lost its client.
  bool has_timeouts = false;
  bool has_cycle = false;
  bool has_unbuildable_actor = false;
  bool has_lost_actor = false;  ///< An object, or a call that had returned a future, was on a worker that died.
  bool has_large_call_results = false;
  bool has_set_event = false;

  /// Whether a task of the program may have been stopped, and its descendants with it.
  [[nodiscard]] bool is_disturbed() const { return cancels || has_timeouts || has_cycle || has_lost_actor; }
};

/// Follows each actor's object and calls, both by the ids of their tasks.
class ActorOracle {
 public:
  explicit ActorOracle(const Time& now) : now_{now} {}

  void on_built(TaskId actor, Program& program, PeerId worker, bool can_move, std::uint64_t state);
  void on_saved(TaskId actor);
  void on_restored(TaskId actor, PeerId worker, std::uint64_t state);
  void on_destroyed(TaskId actor);

  /// With `may_not_run`, the caller knows a reason why the call may fail before it starts.
  void on_call_made(TaskId call, TaskId actor, TaskId caller, Program& program, bool may_not_run);
  void on_call_dropped(TaskId call) { calls_.at(call).is_dropped = true; }
  void on_input_unreadable(TaskId call) { calls_.at(call).may_not_run = true; }
  /// `state` is that of the object, which the call then advances by `next_state`.
  void on_call_started(TaskId call, TaskId actor, std::uint64_t state);
  /// `forwarded` is the future that the call's code has returned, if any.
  void on_call_returned(TaskId call, TaskId forwarded);
  void check_result(TaskId call, std::uint64_t result) const;
  [[nodiscard]] static std::uint64_t next_state(std::uint64_t state, TaskId call);

  void on_draining(PeerId worker) { draining_since_.emplace(worker, now_); }
  /// The worker is about to end because weft has chosen so, and must therefore have no object that is still wanted.
  void check_dispensable(PeerId worker) const;
  void on_process_gone(PeerId process);
  void check_end() const;

 private:
  struct Object {
    enum class Stage : std::uint8_t { live, saved, destroyed, lost };

    Program* program;
    PeerId worker;
    bool can_move;
    std::uint64_t state;
    Time idle_since;
    Stage stage = Stage::live;
    bool has_moved = false;
    TaskId running_call{};
    std::map<TaskId, std::size_t> last_started{};  // By caller: the `position` of a call.
  };
  struct CallRecord {
    TaskId actor;
    TaskId caller;
    Program* program;
    std::size_t position;  // Among all calls, in the order in which they were made.
    bool may_not_run;
    bool is_dropped = false;
    PeerId ran_on{};
    std::uint64_t result = 0;
    TaskId forwarded{};
  };

  [[nodiscard]] Object& idle_object(TaskId actor);

  const Time& now_;
  std::map<TaskId, Object> objects_;
  std::map<TaskId, CallRecord> calls_;
  std::map<PeerId, Time> draining_since_;
};

/// Follows holds, items and updates. Primitives go by their names, and holds by the ids of their requests.
class PrimitiveOracle {
 public:
  void on_report_arrived(const Report& report);
  void on_orders_sent(const Orders& orders);
  void on_warning(const std::string& text);

  void on_acquired(const std::string& name, std::uint64_t count, TaskId request, std::uint64_t token);
  void on_released(const std::string& name, TaskId request) { locks_.at(name).holds.erase(request); }

  /// Returns the number of a new item, which is about to be put.
  [[nodiscard]] std::uint64_t offer_item(const std::string& queue);
  void on_put_answered(std::uint64_t item, bool is_accepted);
  /// `task` is none for a thread of a client.
  void on_taken(const std::string& queue, std::uint64_t item, PeerId process, TaskId task);
  void on_task_ended(PeerId worker, TaskId task) { items_in_tasks_.erase({worker, task}); }

  void add_variable(const std::string& name) { variables_[name]; }
  /// These are for a variable that starts at zero, and is only ever exchanged for the next number.
  void on_exchange_sent(const std::string& name) { ++variables_.at(name).unanswered; }
  void on_exchange_answered(const std::string& name, std::uint64_t expected, bool has_succeeded);
  void check_final_count(const std::string& name, std::uint64_t count) const;

  [[nodiscard]] std::vector<std::string> queue_names() const;
  [[nodiscard]] std::vector<std::string> variable_names() const;

  void on_process_gone(PeerId process);
  /// Call this once all queues have been emptied.
  void check_end() const;

 private:
  struct Lock {
    std::set<TaskId> holds;
    std::map<std::size_t, std::uint64_t> tokens;  // By the position of the request in the order of arrival.
  };
  struct Item {
    enum class Put : std::uint8_t { unanswered, accepted, refused };

    std::string queue;
    Put put = Put::unanswered;
    bool is_taken = false;
  };
  struct Queue {
    std::uint64_t lost_with_tasks = 0;
    std::uint64_t reported_lost = 0;
  };
  struct Variable {
    std::set<std::uint64_t> replaced;
    std::uint64_t unanswered = 0;
  };

  std::map<TaskId, std::size_t> arrivals_;
  std::map<TaskId, bool> gets_;  // The requests for items, and whether each has been sent one.
  std::map<std::string, Lock> locks_;
  std::vector<Item> items_;
  std::map<std::string, Queue> queues_;
  std::multimap<std::pair<PeerId, TaskId>, std::uint64_t> items_in_tasks_;
  std::map<std::string, Variable> variables_;
};

class Oracle {
 public:
  explicit Oracle(const Time& now) : actors{now} {}

  /// Throws unless something that has happened excuses the failure.
  void check_failure(const Program& program, const Failure& failure, bool lineage_may_be_lost) const;
  void on_process_gone(PeerId process);
  /// Whether a task of the programs is running, in a process that is alive.
  [[nodiscard]] bool has_running_tasks() const { return !running_tasks_.empty(); }
  /// Returns whether a task with this seed has run before.
  bool on_task_started(PeerId worker, std::uint64_t seed);
  void on_task_ended(PeerId worker, TaskId task);

  std::deque<Program> programs;
  ActorOracle actors;
  PrimitiveOracle primitives;

 private:
  std::multiset<PeerId> running_tasks_;  // The worker of each.
  std::set<std::uint64_t> started_seeds_;
  bool has_lost_process_ = false;
};

}  // namespace sim
