#pragma once

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"
#include "common/os/process.hpp"

/// The messages on the socket between a subreaper and its parent. Both processes are the same build.
///
/// Each CommandRequest is answered by one CommandStatus. A single byte in between asks the subreaper to terminate the
/// command, starting with SIGTERM, and then to exit. If the parent closes the socket, the subreaper kills the command
/// at once.
namespace weft::detail::exec {

/// A process that starts with this environment variable becomes a subreaper before `main`, and uses the descriptor
/// `subreaper_socket`.
extern const char* const subreaper_variable;
inline constexpr int subreaper_socket = 3;
inline constexpr const char* subreaper_name = "weft-subreaper";
/// The supervisor sends this signal to have a command killed for its memory use. The signal's value is that use, in
/// KiB.
inline constexpr int out_of_memory_signal = SIGUSR1;

/// A command for a subreaper to run.
struct CommandRequest {
  std::vector<std::string> argv;
  Environment environment;
  std::string folder;
  std::vector<int> cpus{};
  std::array<FileDescriptor, 3> streams{};  ///< The command's standard input, output and error.
};

/// How a command ended.
struct CommandStatus {
  int wait_status = 0;
  bool job_was_signalled = false;     ///< The subreaper got SIGTERM too, so the signal was meant for the whole job.
  bool subreaper_exits = false;       ///< The subreaper accepts no further request.
  std::string start_error{};          ///< Why the command did not start. Empty if it did.
  std::size_t stragglers = 0;         ///< The number of processes that the command left running, and that were killed.
  std::uint64_t killed_at_bytes = 0;  ///< The command's memory use if it was killed for that, and otherwise zero.
};

// These functions return false or nothing if the other process has gone.
[[nodiscard]] bool send_request(int socket, const CommandRequest& request);
[[nodiscard]] std::optional<CommandRequest> receive_request(int socket);
[[nodiscard]] bool send_status(int socket, const CommandStatus& outcome);
[[nodiscard]] std::optional<CommandStatus> receive_status(int socket);

}  // namespace weft::detail::exec
