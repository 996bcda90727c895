#pragma once

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"
#include "common/os/process.hpp"

/// What passes over the socket between a keeper and the process that it serves. They are one build.
///
/// Each errand gets one verdict. A byte in between asks the keeper to end the command gently, and then itself. The end
/// of the stream makes it kill the command at once.
namespace weft::detail::external {

/// A process that is started with this variable becomes a keeper before `main`. Its socket is `keeper_socket`.
extern const char* const keeper_variable;
inline constexpr int keeper_socket = 3;
inline constexpr const char* keeper_name = "weft-keeper";
/// From the supervisor: kill the command for its memory. The signal's value is that, in KiB.
inline constexpr int out_of_memory_signal = SIGUSR1;

struct Errand {
  std::vector<std::string> words;
  Environment environment;
  std::string folder;
  std::vector<int> cpus{};
  std::array<FileDescriptor, 3> streams{};  ///< The command's 0, 1 and 2.
};

struct Verdict {
  int wait_status = 0;
  bool job_was_signalled = false;     ///< SIGTERM came to the keeper too, so it was not meant for this command.
  bool keeper_is_spent = false;       ///< It takes no further errand.
  std::string refusal{};              ///< Why the command did not start.
  std::size_t stragglers = 0;         ///< Processes that it left running, which were ended.
  std::uint64_t killed_at_bytes = 0;  ///< Not zero if it was killed for its memory.
};

// These give false or nothing if the other end has gone.
[[nodiscard]] bool send_errand(int socket, const Errand& errand);
[[nodiscard]] std::optional<Errand> receive_errand(int socket);
[[nodiscard]] bool send_verdict(int socket, const Verdict& verdict);
[[nodiscard]] std::optional<Verdict> receive_verdict(int socket);

}  // namespace weft::detail::external
