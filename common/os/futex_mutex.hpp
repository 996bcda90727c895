#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/happens_before.hpp"

namespace weft::detail {

/// A mutex that is one inlined atomic operation to lock or unlock, unless a thread has to wait. It is for a lock that
/// each task takes several times, where the calls into std::mutex would be a twelfth of a tiny task's instructions.
class FutexMutex {
 public:
  void lock() {
    State expected = State::unlocked;
    if (!state_.compare_exchange_strong(expected, State::locked, std::memory_order_acquire)) [[unlikely]]
      lock_contended();
    tsan::acquire(&state_);
  }

  void unlock() {
    tsan::release(&state_);
    if (state_.exchange(State::unlocked, std::memory_order_release) == State::contended) [[unlikely]]
      wake_one();
  }

 private:
  /// `contended` means that the mutex is locked, and that a thread may be asleep on it.
  enum class State : std::uint32_t { unlocked, locked, contended };

  void lock_contended();
  void wake_one();

  std::atomic<State> state_ = State::unlocked;
};

}  // namespace weft::detail
