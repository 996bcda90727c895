#include "client/api/callbacks.hpp"

#include <deque>
#include <set>
#include <thread>

#include "client/session/session.hpp"
#include "common/base/log.hpp"
#include "common/os/limits.hpp"

namespace weft::detail {
namespace {

struct Entry final : Observer {
  Entry(const Session& owner, Cell& cell, std::unique_ptr<Callback> given)
      : session{&owner}, watcher{{}, &cell, this}, callback{std::move(given)} {}
  void notice(Watcher&) override;

  const Session* session;
  Watcher watcher;
  std::unique_ptr<Callback> callback;
  bool dropped = false;
};

// Its lock is taken under a session's, so callbacks are run and destroyed without it.
class Runner {
 public:
  static Runner& instance() {
    static auto* const runner = new Runner;  // Its thread outlives main.
    return *runner;
  }

  void start() {
    std::call_once(started_, [this] { start_thread("weft-callbacks", [this] { run(); }).detach(); });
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

  std::once_flag started_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::unique_ptr<Entry>> due_;
  std::set<const Session*> closing_;
  std::uint64_t pushed_ = 0;
  std::uint64_t ended_ = 0;
  std::thread::id thread_;
};

// While it watches its cell, an entry owns itself.
void Entry::notice(Watcher&) { Runner::instance().push(std::unique_ptr<Entry>{this}); }

}  // namespace

void add_callback(Session& session, Cell& cell, std::unique_ptr<Callback> callback) {
  Runner::instance().start();
  auto entry = std::make_unique<Entry>(session, cell, std::move(callback));
  const Session::Lock lock{session};
  if (cell.settled(false))
    Runner::instance().push(std::move(entry));
  else
    Ledger::watch(entry.release()->watcher);
}

void finish_callbacks(const Session& session, const std::function<void()>& close) {
  Runner::instance().finish(session, close);
}

}  // namespace weft::detail
