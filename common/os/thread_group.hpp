#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

/// Tells apart the threads of several workers in one process. Each such worker has a group, and all other threads are
/// in `none`. The group is the end of a thread's name, as in "weft-task/2". Unlike a thread_local variable, a name is
/// inherited by the threads that a task starts, and a debugger shows it.
enum class ThreadGroup : unsigned { none };

/// A group that has not been used in this process.
[[nodiscard]] ThreadGroup new_thread_group();

/// The name that puts a thread in the group. `base` must start with "weft-", and is shortened if need be.
[[nodiscard]] std::string thread_name(std::string_view base, ThreadGroup group);

/// The calling thread's group. Safe in a signal handler.
[[nodiscard]] ThreadGroup own_thread_group();

}  // namespace weft::detail
