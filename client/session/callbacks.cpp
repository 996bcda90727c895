#include "client/session/callbacks.hpp"

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "client/session/future_table.hpp"
#include "common/base/log.hpp"
#include "common/os/limits.hpp"
#include "common/os/thread_group.hpp"

namespace weft::detail::client {
namespace {

class CallbackThread;

/// A callback and its subscription to a future.
struct Entry final : Observer {
  Entry(FutureState& future, std::unique_ptr<Callback> given, CallbackThread& runner)
      : thread{runner}, session{future.session}, watcher{{}, &future, this}, callback{std::move(given)} {}
  void on_settled(Watcher&) override;

  CallbackThread& thread;
  const Session* session;
  Watcher watcher;
  std::unique_ptr<Callback> callback;
  bool dropped = false;  ///< The callback is to be destroyed without being run.
};

/// Runs due callbacks in order. Its mutex is taken under a session's lock, and callbacks take that lock, so they are
/// run and destroyed without the mutex.
class CallbackThread {
 public:
  explicit CallbackThread(ThreadGroup group) : name_{thread_name("weft-callbacks", group)} {}

  /// Each worker that shares the process has its own, as it would in a process of its own.
  static CallbackThread& instance() {
    static std::mutex mutex;
    const ThreadGroup group = own_thread_group();
    const std::lock_guard lock{mutex};
    static auto* const threads =
        new std::map<ThreadGroup, CallbackThread>;  // Never destroyed, since they outlive main.
    return threads->try_emplace(group, group).first->second;
  }

  void start() {
    std::call_once(started_, [this] { start_thread(name_.c_str(), [this] { run(); }).detach(); });
  }

  void push(std::unique_ptr<Entry> entry) {
    const std::lock_guard lock{mutex_};
    entry->dropped = closing_.contains(entry->session);
    due_.push_back(std::move(entry));
    ++pushed_;
    changed_.notify_all();
  }

  void finish(const Session& session, const std::function<void()>& close) {
    std::unique_lock lock{mutex_};
    closing_.insert(&session);
    // A callback may have held the last Client, and cannot wait for itself.
    if (std::this_thread::get_id() != thread_) changed_.wait(lock, [this, due = pushed_] { return ended_ >= due; });
    lock.unlock();
    close();
    lock.lock();
    closing_.erase(&session);
  }

 private:
  [[noreturn]] void run() {
    std::unique_lock lock{mutex_};
    thread_ = std::this_thread::get_id();
    while (true) {
      changed_.wait(lock, [this] { return !due_.empty(); });
      std::unique_ptr<Entry> entry = std::move(due_.front());
      due_.pop_front();
      lock.unlock();
      try {
        if (!entry->dropped) entry->callback->run();
      } catch (...) {
        log::warning("{}", failure_of_current_exception("a future's callback")->text);
      }
      entry.reset();
      lock.lock();
      ++ended_;
      changed_.notify_all();
    }
  }

  std::string name_;
  std::once_flag started_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::unique_ptr<Entry>> due_;
  std::set<const Session*> closing_;
  std::uint64_t pushed_ = 0;
  std::uint64_t ended_ = 0;
  std::thread::id thread_;
};

// An entry owns itself while it watches its future.
void Entry::on_settled(Watcher&) { thread.push(std::unique_ptr<Entry>{this}); }

}  // namespace

void start_callback_thread() { CallbackThread::instance().start(); }

void add_callback(FutureState& future, std::unique_ptr<Callback>&& callback) {
  CallbackThread& thread = CallbackThread::instance();
  auto entry = std::make_unique<Entry>(future, std::move(callback), thread);
  if (future.settled(false))
    thread.push(std::move(entry));
  else
    FutureTable::watch(entry.release()->watcher);
}

void finish_callbacks(const Session& session, const std::function<void()>& close) {
  CallbackThread::instance().finish(session, close);
}

}  // namespace weft::detail::client
