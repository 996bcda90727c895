#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/ids.hpp"

namespace weft::detail {
struct Function;
}

/// Samples the stacks of a worker's threads, for the dashboard's flame graph.
namespace weft::detail::profiler {

/// What a task thread is doing.
struct ThreadActivity {
  const Function* function = nullptr;  ///< Of its innermost task. Null if it is idle.
  std::uintptr_t stack_end = 0;        ///< That task's frames are below this address.
  bool is_waiting = false;             ///< That task is parked.
};

/// While it exists, the profiler knows the thread that constructed it as a task thread.
class RegisteredThread {
 public:
  /// Marks the thread as running a task of `function`, which the function that declares the TaskScope calls.
  class TaskScope {
   public:
    [[gnu::always_inline]] TaskScope(RegisteredThread& thread, const Function* function)
        : thread_{thread},
          outer_function_{thread.function_.load(std::memory_order_relaxed)},
          outer_stack_end_{thread.stack_end_.load(std::memory_order_relaxed)} {
      thread.set(function, reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()));
    }
    TaskScope(const TaskScope&) = delete;
    TaskScope& operator=(const TaskScope&) = delete;
    ~TaskScope() { thread_.set(outer_function_, outer_stack_end_); }

   private:
    RegisteredThread& thread_;
    const Function* outer_function_;
    std::uintptr_t outer_stack_end_;
  };

  struct Entry {
    pid_t id;
    const void* worker;
    ThreadActivity activity;
  };

  /// `worker` tells the workers of one process apart. `running` is `TaskPath::none` while the thread's task is parked.
  RegisteredThread(const void* worker, const std::atomic<TaskPath>& running);
  RegisteredThread(const RegisteredThread&) = delete;
  RegisteredThread& operator=(const RegisteredThread&) = delete;
  ~RegisteredThread();

  /// The task threads of all the workers in this process.
  [[nodiscard]] static std::vector<Entry> all();
  /// Empty unless the thread is a task thread.
  [[nodiscard]] static std::optional<ThreadActivity> activity_of(pid_t thread);
  /// That of the calling thread. Safe in a signal handler.
  [[nodiscard]] static std::optional<ThreadActivity> own_activity();

 private:
  void set(const Function* function, std::uintptr_t stack_end) {
    stack_end_.store(stack_end, std::memory_order_relaxed);
    function_.store(function, std::memory_order_release);
  }
  [[nodiscard]] ThreadActivity activity() const;

  pid_t id_;
  const void* worker_;
  const std::atomic<TaskPath>& running_;
  std::atomic<const Function*> function_{nullptr};
  std::atomic<std::uintptr_t> stack_end_{0};
};

/// The kernel's id of the calling thread. Safe in a signal handler.
[[nodiscard]] pid_t own_thread_id();

}  // namespace weft::detail::profiler
