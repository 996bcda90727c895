#include "common/os/futex_mutex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace weft::detail {

// A thread that has slept cannot know whether others still do, so it takes the mutex as contended.
void FutexMutex::lock_contended() {
  const int callers_errno = errno;
  while (state_.exchange(State::contended, std::memory_order_acquire) != State::unlocked)
    ::syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, State::contended, nullptr);
  errno = callers_errno;
}

// Another thread may have destroyed the mutex by now. That is safe, since the kernel uses only its address.
void FutexMutex::wake_one() { ::syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace weft::detail
