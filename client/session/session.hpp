#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <weft/client.hpp>

#include "client/session/argument_sharing.hpp"
#include "client/session/future_table.hpp"
#include "client/session/held_locks.hpp"
#include "client/session/outbox.hpp"
#include "client/session/parker.hpp"
#include "client/session/reply_table.hpp"
#include "client/session/submit_throttle.hpp"
#include "client/session/wait.hpp"
#include "client/session/worker_hooks.hpp"
#include "common/os/fork.hpp"
#include "common/os/futex_mutex.hpp"
#include "common/protocol/scheduler_link.hpp"
#include "transfer/fetcher.hpp"

namespace weft::wire {
class Request;
class Reply;
}  // namespace weft::wire

namespace weft::detail {

/// What `Client::with` and `Client::after` have been given, and the task policy that follows from it.
struct SubmitOptions {
  TaskOptions options;
  TaskPolicyPtr policy;
  Handle after{};  ///< A task without a value, if any. It becomes an input that the task's function does not read.
};

/// Thrown before a task's code runs, if one of its inputs cannot be read from disk. The task is run again later.
struct InputLost {};

/// One process's connection to a cluster: the lock, threads and sockets around a FutureTable and its Outbox.
///
/// The program's threads and one network thread share the table under one lock, which is the session itself. The
/// thread that unlocks carries out the outbox's commands, so a lone task is written to the socket by its submitter.
class Session {
 public:
  using Lock = client::SessionLock;

  /// Connects as a client. `afterwards` runs when the last copy of the Client is gone. Throws ConnectionLost.
  [[nodiscard]] static Client connect(ConnectOptions destination, std::function<void(wire::Hello&)> introduce,
                                      std::function<void()> afterwards = {});
  [[nodiscard]] static Session& of(const Client& client) { return client.session(); }
  /// A client of the newest open session of the calling thread's group. Throws Error if there is none.
  [[nodiscard]] static Client latest_client();

  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// False in a forked child, where `lock` throws Error.
  [[nodiscard]] bool in_own_process() const { return process_.is_current(); }
  void lock() {
    if (!in_own_process()) refuse_forked_child();
    mutex_.lock();
  }
  void unlock() {
    if (outbox_.has_commands() || !to_unpark_.empty() || !to_flush_.empty())
      unlock_and_run_commands();
    else
      mutex_.unlock();
  }

  // For the public API. Any thread may call these, without the lock.

  /// The caller gets a reference to the future. A null `function` scatters the arguments as data.
  [[nodiscard]] FutureState* submit(const Function* function, Writer& arguments, const SubmitOptions* submit_options) {
    FutureState* child =
        task_hooks_ != nullptr ? task_hooks_->submit_child(function, arguments, submit_options) : nullptr;
    return child != nullptr ? child : submit_root(function, arguments, submit_options);
  }
  /// Returns once the setup is certain to reach the scheduler before any later task.
  void add_setup(const Function& function, Writer& arguments);
  void release(FutureState& future);
  void cancel(FutureState& future);
  void detach(FutureList futures);
  /// The program has asked whether the future is done, and it is not.
  void on_poll(FutureState& future) {
    if (task_hooks_ != nullptr) task_hooks_->on_poll(future);
  }
  /// Waits for the task to end. Returns false if the deadline came first.
  bool wait(FutureState& future, Time deadline);
  /// Waits for the value. Throws the task's failure.
  [[nodiscard]] Fetched fetch(FutureState& future);
  /// The value of an input of the running task. Throws InputLost.
  [[nodiscard]] Fetched input(FutureState& future);
  void prefetch(FutureList futures);
  [[nodiscard]] client::Wait::Settled next_completion(client::Wait& wait);
  [[nodiscard]] TaskId ensure_id(FutureState& future);
  /// Sends a request to the scheduler. Returns null if the deadline came before the reply. Throws ConnectionLost.
  [[nodiscard]] std::unique_ptr<wire::Reply> request(const wire::Request& request, Time deadline = never);
  /// A client that does not keep the session alive.
  [[nodiscard]] Client non_owning_client() {
    return Client{std::shared_ptr<Session>{std::shared_ptr<Session>{}, this}};
  }
  /// Keeps a client's session in memory, but not open. Null in a worker. The caller must hold one of its futures.
  [[nodiscard]] std::shared_ptr<Session> shared() const { return self_; }
  /// Throws Error if the future is empty or belongs to another session.
  void check_own(const FutureState* future) const;

  /// Call it under the lock. Another thread may be sleeping on the wait already.
  void add_completions(client::Wait& wait, FutureList futures);

  /// Has the last Client wait for the actors that it leaves without a handle.
  void note_use_of_actors() { has_used_actors_.store(true, std::memory_order_relaxed); }

  // For the primitives, under the lock.

  /// Waits until the future has settled. Returns false if the deadline came first. Throws if the task is stopped.
  bool await(Lock& lock, FutureState& future, bool needs_value, Time deadline);
  /// Waits for an answer that the scheduler gives at once. A task neither frees its slots nor notices a stop.
  void await_keeping_slots(Lock& lock, FutureState& future);
  /// As in TaskHooks. Outside a task, they give none and do nothing.
  [[nodiscard]] TaskId calling_task() { return task_hooks_ != nullptr ? task_hooks_->calling_task_id() : TaskId::none; }
  void throw_if_stopped() {
    if (task_hooks_ != nullptr) task_hooks_->throw_if_stopped();
  }
  void yield_if_polling(Lock& lock) {
    if (task_hooks_ != nullptr) task_hooks_->yield_if_polling(lock);
  }
  [[nodiscard]] client::HeldLocks& held_locks() { return held_locks_; }

  // For the worker that owns a session.

  /// Must precede `start_link`.
  void set_hooks(client::TaskHooks& task_hooks, client::LinkHooks& link_hooks);
  void start_link(ConnectOptions destination, std::function<void(wire::Hello&)> introduce);
  /// Ends the network thread and the connections, and fails the futures that are pending.
  void close();
  [[nodiscard]] EventLoop& loop() { return loop_; }
  [[nodiscard]] transfer::Transports& transports() { return transports_; }
  [[nodiscard]] SchedulerLink& link() { return *link_; }
  [[nodiscard]] client::FutureTable& futures() { return futures_; }
  [[nodiscard]] client::Outbox& outbox() { return outbox_; }

  /// Takes over the handles' references. Throws as `check_own` does, and then takes none.
  [[nodiscard]] std::vector<FutureState*> take_references(std::vector<Handle>& handles) const;
  /// Call it without the lock. It blocks while the scheduler cannot take more.
  [[nodiscard]] client::Call make_call(const Function* function, Writer& arguments, TaskPolicyPtr policy,
                                       const SubmitOptions* submit_options, bool is_nested);
  /// Flushes the outbox, unless a burst of submits is under way. Call it after a submit, under the lock.
  void pace_submits();
  /// Unparks a thread once the lock is free, so that the thread does not wake only to block on the lock.
  void unpark_after_unlock(std::shared_ptr<client::Parker> parker) { to_unpark_.push_back(std::move(parker)); }
  void flush_after_unlock(std::shared_ptr<Connection> connection) { to_flush_.push_back(std::move(connection)); }

 private:
  [[noreturn]] static void refuse_forked_child();
  void unlock_and_run_commands();
  void check_own(const std::vector<Handle>& handles) const;
  [[nodiscard]] FutureState* submit_root(const Function* function, Writer& arguments,
                                         const SubmitOptions* submit_options);
  [[nodiscard]] client::Call make_whole_call(const Function* function, Writer& arguments, TaskPolicyPtr&& policy,
                                             bool is_nested) const;
  [[nodiscard]] client::Call make_sharing_call(const Function& function, Writer& arguments, const TaskPolicyPtr& policy,
                                               bool is_nested);
  [[nodiscard]] Handle scatter_part(const Bytes& part, std::uint64_t hash, const ResourceSet& reader_needs);
  [[nodiscard]] bool has_capacity(bool has_large_arguments) const;
  void await_capacity(bool has_large_arguments);
  void pause_submits(Lock& lock);
  void run_inline(Lock& lock, FutureState& future);
  void sleep(Lock& lock, client::Wait& wait, Time deadline);
  void block_thread(Lock& lock, client::Wait& wait, Time deadline);
  [[nodiscard]] std::optional<Value> load_value(Lock& lock, FutureState& future);
  template <class Condition>
  bool wait_seceded(Time deadline, Condition condition);
  void await_actors();
  void await_detached_tasks(bool owns_cluster);

  // These run on the network thread.
  void on_welcome(PeerId self);
  void on_message(const wire::Envelope& envelope, Decoder& decoder);
  void on_loss(const SchedulerLink::Loss& loss);
  void tick();

  EventLoop loop_;
  transfer::Transports transports_{loop_};
  std::unique_ptr<SchedulerLink> link_;
  OwningProcess process_;
  client::TaskHooks* task_hooks_ = nullptr;
  client::LinkHooks* link_hooks_ = nullptr;

  FutexMutex mutex_;
  client::Outbox outbox_;
  client::FutureTable futures_{outbox_, this};
  Encoder encoder_;
  std::vector<std::shared_ptr<client::Parker>> to_unpark_;
  std::vector<std::shared_ptr<Connection>> to_flush_;
  std::shared_ptr<Connection> connection_;  // Set once, when the scheduler welcomes this process.
  Time last_submit_flush_{};
  client::SubmitThrottle throttle_;
  // Notified on the welcome, a disconnection, a reply, the end of backpressure or of a pause in submits, and when the
  // connection's backlog has been written.
  std::condition_variable_any changed_;
  client::ReplyTable replies_;
  bool closed_ = false;
  bool has_detached_tasks_ = false;
  std::atomic<bool> has_used_actors_{false};
  client::HeldLocks held_locks_;
  std::atomic<bool> has_backpressure_{false};  // The scheduler holds too many bytes of arguments. Set under the lock.
  std::shared_ptr<Session> self_;  // Lets a client's session outlive the Client for as long as futures remain.

  Timer ticker_;
  client::ArgumentSharing sharing_;
  Timer sharing_timer_{loop_, [this] { sharing_timer_.set(sharing_.expire(Clock::now())); }};
  std::optional<transfer::Fetcher> fetcher_;
};

}  // namespace weft::detail
