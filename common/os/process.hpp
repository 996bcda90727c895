#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "common/base/time.hpp"

namespace weft::detail {

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();

/// The variable's value, unless it is unset or empty.
[[nodiscard]] std::optional<std::string> environment_variable(const char* name);
[[nodiscard]] std::optional<std::string> environment_variable(const Environment& environment, const char* name);

struct Command {
  std::string program;                 ///< Looked up in PATH unless it has a slash.
  std::vector<std::string> arguments;  ///< All of argv, argv[0] included.
  Environment environment = current_environment();
  std::string folder{};  ///< The working folder. Empty means this process's.
  /// Maps each descriptor of the child to one of this process. The child inherits only these and 0, 1 and 2.
  std::map<int, int> descriptors{};
  bool own_process_group = false;
  bool outlives_parent = false;  ///< The child is not killed when this process ends.
};

/// Starts a process with default signal handling, without copying our address space. The kernel kills it when the
/// calling *thread* ends, unless `outlives_parent` is set. Throws Error if it cannot be executed. The program may be
/// /proc/self/fd/N for any descriptor of ours; a relative path starts from our working folder, not the child's.
[[nodiscard]] pid_t spawn(const Command& command);

/// Blocks until the child ends and returns its wait status, or nothing if someone else has reaped it.
std::optional<int> wait_for_exit(pid_t pid);

/// Starts a thread with all signals blocked, since signals are for the user's program to handle.
[[nodiscard]] std::thread start_thread_without_signals(const char* name, std::function<void()> body);

/// Writes all the bytes, and waits if the descriptor is full. On failure, errno says why.
[[nodiscard]] bool write_all(int descriptor, std::string_view bytes);

/// Gives text such as "SIGSEGV".
[[nodiscard]] std::string signal_name(int signal);

/// Gives text such as "exited with status 3" or "was killed by SIGSEGV".
[[nodiscard]] std::string describe_exit(int wait_status);

struct CommandOutput {
  std::optional<int> wait_status;  ///< Empty if the command was killed at the time limit.
  std::string output;
  std::string errors;

  [[nodiscard]] bool succeeded() const { return wait_status == 0; }
};

/// Runs a command to its end or to `limit`, feeding it `input`. Throws Error if it cannot be executed.
/// At the limit, or when `stop` is requested, its whole process group is killed. If the user's program reaps our
/// children, say by ignoring SIGCHLD, the status is lost: a command that wrote no errors then counts as a success.
[[nodiscard]] CommandOutput run_captured(Command command, Duration limit, const std::string& input = {},
                                         const std::stop_token& stop = {});

}  // namespace weft::detail
