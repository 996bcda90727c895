#include "common/os/running_time.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <mutex>

#include "common/os/process.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail {
namespace {

constexpr std::chrono::nanoseconds step = std::chrono::milliseconds{5};
// A step that takes longer than this includes a pause that went unnoticed.
constexpr Duration max_step = std::chrono::milliseconds{100};
// A debugger that steps or tests a condition lets the threads run for moments, which must not add up. So time counts
// only once no pause has been seen for this long.
constexpr Duration quiet_period = std::chrono::milliseconds{100};

std::atomic<Time> reading{};  // Zero while nothing watches for pauses.

// Linux ends this wait with EINTR if the thread is stopped and continued, however briefly.
bool sleep_without_pause() {
  sigset_t none;
  sigemptyset(&none);
  const timespec length{.tv_sec = 0, .tv_nsec = step.count()};
  return ::sigtimedwait(&none, nullptr, &length) < 0 && errno == EAGAIN;
}

// A debugger may hold one thread while the others run, as it does for a conditional breakpoint.
bool debugger_holds_a_thread() {
  if (keyed_number(read_system_file("/proc/self/status"), "TracerPid:").value_or(0) == 0) return false;
  std::error_code error;
  for (std::filesystem::directory_iterator thread{"/proc/self/task", error}, end; !error && thread != end;
       thread.increment(error)) {
    // The state follows the thread's name, which is in parentheses and may contain any character.
    const std::string fields = read_system_file(thread->path() / "stat");
    const std::size_t name_end = fields.rfind(')');
    if (name_end != std::string::npos && std::string_view{fields}.substr(name_end).starts_with(") t")) return true;
  }
  return false;
}

[[noreturn]] void watch_for_pauses() {
  Time last = Clock::now();
  Time quiet_from = last;
  while (true) {
    const bool was_paused = !sleep_without_pause() || debugger_holds_a_thread();
    const Time now = Clock::now();
    if (was_paused) quiet_from = now + quiet_period;
    if (now >= quiet_from) reading = reading.load() + std::min(now - last, max_step);
    last = now;
  }
}

}  // namespace

Time running_time(Time now) {
  const Time watched = reading.load(std::memory_order_relaxed);
  return watched != Time{} ? watched : now;
}

void exclude_pauses() {
  static std::mutex mutex;
  const std::lock_guard lock{mutex};
  if (reading.load() != Time{}) return;
  // A forked child does not inherit the thread, and its clock would stand still.
  ::pthread_atfork(nullptr, nullptr, [] { reading = Time{}; });
  reading = Clock::now();
  try {
    start_thread_without_signals("weft-pauses", watch_for_pauses).detach();
  } catch (...) {
    reading = Time{};
    throw;
  }
}

}  // namespace weft::detail
