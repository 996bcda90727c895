#include "common/base/background_thread.hpp"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>

#include "common/base/happens_before.hpp"

namespace weft::detail {

struct BackgroundThread::State {
  void run() {
    const tsan::IgnoredAccesses ignored = tsan::internal_thread();
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    pthread_setname_np(pthread_self(), name);
    std::unique_lock lock{mutex};
    while (true) {
      changed.wait(lock, [&] { return !jobs.empty() || is_abandoned; });
      if (jobs.empty()) return;
      std::function<void()> job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      job();
      job = nullptr;
      lock.lock();
      ++done;
      changed.notify_all();
    }
  }

  const char* name = nullptr;
  std::weak_ptr<State> self;  // Counts the thread's reference, and one for all copies of the BackgroundThread.
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  std::uint64_t posted = 0;
  std::uint64_t done = 0;
  bool is_abandoned = false;
};

BackgroundThread::BackgroundThread(const char* name) {
  const auto state = std::make_shared<State>();
  state->name = name;
  state->self = state;
  state_ = {state.get(), [state](State*) {
              const std::lock_guard lock{state->mutex};
              state->is_abandoned = true;
              state->changed.notify_all();
            }};
}

void BackgroundThread::post(std::function<void()> job) const {
  const std::lock_guard lock{state_->mutex};
  if (state_->posted == 0) std::thread{&State::run, state_->self.lock()}.detach();
  state_->jobs.push_back(std::move(job));
  ++state_->posted;
  state_->changed.notify_all();
}

bool BackgroundThread::wait(Duration timeout) const {
  std::unique_lock lock{state_->mutex};
  return state_->changed.wait_for(lock, timeout, [&, due = state_->posted] { return state_->done >= due; });
}

}  // namespace weft::detail
