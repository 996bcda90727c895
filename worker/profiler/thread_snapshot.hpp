#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"
#include "worker/profiler/task_threads.hpp"

namespace weft::detail::profiler {

/// Reads this process's memory through the kernel, so that a wrong address gives an error and not a crash.
class OwnMemory {
 public:
  /// Throws Error.
  OwnMemory();

  /// Returns how many bytes could be read. Safe in a signal handler.
  [[nodiscard]] std::size_t read(std::uintptr_t address, std::span<unsigned char> into) const;

 private:
  FileDescriptor file_;
};

/// A thread's registers and the top of its stack at one moment.
struct ThreadSnapshot {
  /// Copies the stack at `stack_pointer`. Safe in a signal handler.
  void copy_stack(const OwnMemory& memory);

  std::uintptr_t program_counter = 0;
  std::uintptr_t stack_pointer = 0;
  /// The general registers, by their numbers in DWARF. A blocked thread's are not known, and the count is then zero.
  std::array<std::uint64_t, 32> registers{};
  unsigned register_count = 0;
  std::optional<ThreadActivity> activity;  ///< Empty unless it is a task thread.

  std::uintptr_t stack_start = 0;  ///< The address of `stack`'s first byte.
  std::size_t stack_size = 0;
  std::array<unsigned char, std::size_t{32} << 10> stack;
};

enum class ThreadState : std::uint8_t { running, blocked, gone };

/// Asks the kernel what a thread of this process is doing, and fills `snapshot` if it is blocked. The thread notices
/// nothing, whereas a signal would end its sleep early.
[[nodiscard]] ThreadState inspect_thread(pid_t thread, const OwnMemory& memory, ThreadSnapshot& snapshot);

[[nodiscard]] std::vector<pid_t> own_thread_ids();
[[nodiscard]] std::string name_of_thread(pid_t thread);
[[nodiscard]] bool blocks_signal(pid_t thread, int signal);

}  // namespace weft::detail::profiler
