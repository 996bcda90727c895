#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "common/base/background_thread.hpp"
#include "common/net/event_loop.hpp"

namespace weft::detail::scheduler {

/// Does file I/O for an object on an event loop, so that a hung file system does not stop the loop.
class IoThread {
 public:
  IoThread(EventLoop& loop, const char* name) : owner_{std::make_shared<Owner>(&loop)}, thread_{name} {}
  IoThread(const IoThread&) = delete;
  IoThread& operator=(const IoThread&) = delete;
  ~IoThread() {
    const std::lock_guard lock{owner_->mutex};
    owner_->loop = nullptr;
  }

  /// Runs `job`, which must own all that it uses, and then `then` on the loop, unless this object is gone by then.
  void run(std::function<void()> job, std::function<void()> then) const {
    thread_.post([owner = owner_, job = std::move(job), then = std::move(then)] {
      job();
      const std::lock_guard lock{owner->mutex};
      if (owner->loop == nullptr) return;
      owner->loop->post([owner, then] {
        if (owner->loop != nullptr) then();
      });
    });
  }
  [[nodiscard]] const BackgroundThread& thread() const { return thread_; }

 private:
  struct Owner {
    explicit Owner(EventLoop* owners_loop) : loop{owners_loop} {}

    std::mutex mutex;
    EventLoop* loop;  // Null once the IoThread is gone.
  };

  std::shared_ptr<Owner> owner_;
  BackgroundThread thread_;
};

}  // namespace weft::detail::scheduler
