#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <weft/client.hpp>

#include "client/session/bell.hpp"
#include "client/session/ledger.hpp"
#include "client/session/wait.hpp"
#include "common/os/fork.hpp"
#include "common/protocol/scheduler_link.hpp"
#include "transfer/fetcher.hpp"

namespace weft::wire {
class Request;
class Reply;
}  // namespace weft::wire

namespace weft::detail {

/// What `Client::with` and `Client::after` have been given, and the rules that follow from it.
struct Choices {
  TaskOptions options;
  TaskPolicyPtr policy;
  Handle after{};  ///< A task without a value, if any. It becomes an input that the task's function does not read.
};

/// Thrown before a task's code runs, if one of its inputs cannot be read from disk. The task is run again later.
struct InputLost {};

/// The threads and sockets around a Ledger. The program's threads and one network thread share it under one lock.
/// Whoever unlocks carries out the ledger's commands, so a lone task is written to the socket by the thread that made
/// it.
class Session {
 public:
  using Lock = std::unique_lock<Session>;

  /// Connects as a client. `afterwards` runs when the last copy of the Client is gone. Throws ConnectionLost.
  [[nodiscard]] static Client connect(ConnectOptions destination, std::function<void(wire::Hello&)> introduce,
                                      std::function<void()> afterwards = {});

  [[nodiscard]] static Session& of(const Client& client) { return client.session(); }

  /// A client of the newest session of this process that is still open. Throws Error if there is none.
  [[nodiscard]] static Client latest_client();

  explicit Session(std::unique_ptr<Ledger> ledger);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session();

  /// False in a forked child, where `lock` throws Error.
  [[nodiscard]] bool in_own_process() const { return process_.is_current(); }
  void lock() {
    if (!in_own_process()) refuse_forked_child();
    mutex_.lock();
  }
  void unlock() {
    if (ledger_->wants_attention() || !bells_.empty())
      unlock_and_act();
    else
      mutex_.unlock();
  }

  // Any thread may call these, without the lock.
  [[nodiscard]] virtual Cell* submit(const Function* function, Writer& arguments, const Choices* choices);
  /// Returns once the setup is certain to reach the scheduler before any later task.
  virtual void add_setup(const Function& function, Writer& arguments);
  void release(Cell& cell);
  void cancel(Cell& cell);
  void fire(Cells cells);
  /// The program has asked whether the cell is done, and it is not.
  virtual void note_poll(Cell&) {}
  /// False if the deadline came first.
  bool wait(Cell& cell, Time deadline);
  [[nodiscard]] Fetched fetch(Cell& cell);
  /// An input of the running task. Throws InputLost.
  [[nodiscard]] Fetched input(Cell& cell);
  void prefetch(Cells cells);
  [[nodiscard]] Wait::Settled next_completion(Wait& wait);
  [[nodiscard]] TaskId name(Cell& cell);
  /// Nothing if the deadline came first. Throws ConnectionLost.
  [[nodiscard]] std::unique_ptr<wire::Reply> request(const wire::Request& request, Time deadline = never);

  /// Under the lock. Another thread may be waiting already.
  void add_completions(Wait& wait, Cells cells);
  /// A client that does not keep the session alive.
  [[nodiscard]] Client borrowed_client() { return Client{std::shared_ptr<Session>{std::shared_ptr<Session>{}, this}}; }
  /// Keeps a client's session in memory, but not open. Null in a worker. The caller must hold one of its cells.
  [[nodiscard]] std::shared_ptr<Session> shared() const { return self_; }

  /// Throws Error if the future is empty or is of another connection.
  void check_own(const Cell* cell) const;

 protected:
  /// Runs the cell's task on this thread if that is allowed. It may unlock meanwhile.
  virtual void run_here(Lock&, Cell&) {}
  /// Blocks until the wait is satisfied or the deadline has passed.
  virtual void sleep(Lock& lock, Wait& wait, Time deadline);
  /// Gives up the calling task's slots. True if it had them, and `step_back` is then due.
  virtual bool step_aside() { return false; }
  virtual void step_back() {}
  /// The value of a cell that has one. It may unlock meanwhile, and gives nothing if the value turns out to be lost.
  [[nodiscard]] virtual std::optional<Value> take_value(Lock& lock, Cell& cell);

  // On the network thread.
  virtual void on_welcome(PeerId self);
  virtual void on_message(const wire::Envelope& envelope, Decoder& decoder);
  virtual void on_loss(const SchedulerLink::Loss& loss);

  /// Without the lock, after orders that brought this many bytes of arguments and scattered data.
  virtual void after_orders(std::uint64_t /*bytes*/) {}
  virtual void fill_heartbeat(wire::Heartbeat&) {}
  virtual void after_tick(Lock&) {}

  void start_link(ConnectOptions destination, std::function<void(wire::Hello&)> introduce);
  /// Takes over the references. Throws as `check_own` does, and then takes none.
  [[nodiscard]] std::vector<Cell*> take_own(std::vector<Handle>& futures) const;
  [[nodiscard]] Call make_call(const Function* function, Writer& arguments, TaskPolicyPtr policy,
                               const Choices* choices) const;
  /// Under the lock, after a submit that may have gone to the scheduler.
  void pace_submits();
  /// Without the lock. Blocks while the scheduler's connection is backed up.
  void yield_to_backlog();
  /// Rings it once the lock is free, so that its thread does not wake only to block.
  void ring_later(std::shared_ptr<Bell> bell) { bells_.push_back(std::move(bell)); }

  [[nodiscard]] Ledger& ledger() { return *ledger_; }

  EventLoop loop_;
  Transports transports_{loop_};
  std::unique_ptr<SchedulerLink> link_;

 private:
  [[noreturn]] static void refuse_forked_child();
  bool await(Lock& lock, Cell& cell, bool needs_value, Time deadline);
  void check_own(const std::vector<Handle>& futures) const;
  void unlock_and_act();
  void tick();
  void close();
  void await_fired_tasks(bool owns_cluster);
  template <class Condition>
  bool wait_aside(Time deadline, Condition condition);

  OwningProcess process_;
  std::mutex mutex_;
  std::unique_ptr<Ledger> ledger_;
  Encoder encoder_;
  std::vector<std::shared_ptr<Bell>> bells_;
  std::shared_ptr<Connection> connection_;  // Set once, on being welcomed.
  Time last_sent_{};
  std::condition_variable_any changed_;  // Welcomed, disconnected, drained or answered.
  std::map<std::uint64_t, std::unique_ptr<wire::Reply>> replies_;
  std::uint64_t last_request_ = 0;
  bool closed_ = false;
  bool has_fired_ = false;
  std::shared_ptr<Session> self_;  // A client's session outlives the Client for as long as futures remain.

  Timer ticker_;
  std::optional<Fetcher> fetcher_;
};

}  // namespace weft::detail
