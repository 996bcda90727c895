// The code of a subreaper process. A subreaper adopts every orphan among its descendants, so neither setsid nor a
// double fork hides a process from it. Once it has no child left, the command's whole process tree has ended.

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "common/base/text.hpp"
#include "common/os/affinity.hpp"
#include "common/os/limits.hpp"
#include "worker/exec/process_tree.hpp"
#include "worker/exec/subreaper_protocol.hpp"

namespace weft::detail::exec {

const char* const subreaper_variable = "WEFT_SUBREAPER";

namespace {

using namespace std::chrono_literals;

// The time between SIGTERM and SIGKILL.
constexpr Duration sigterm_grace = 500ms;
// How long a command's other processes may outlive its first. The gzip of `tool > >(gzip > out.gz)` ends a moment after
// its shell.
constexpr Duration leftover_grace = 1s;
// How long to keep sending SIGKILL. A process of another user, or one that is stuck in the kernel, will not die.
constexpr Duration sigkill_timeout = 3s;

/// Supervises one command, from its start until all of its processes have ended.
class RunningCommand {
 public:
  explicit RunningCommand(int signals) : signals_{signals} {}

  CommandStatus run(CommandRequest request) {
    read_signals();
    outcome_ = {};
    const FileDescriptor errors = std::move(request.streams[2]);
    try {
      start(std::move(request), errors.get());
    } catch (const std::exception& error) {
      return {.start_error = error.what()};
    }
    wait_until(never, [&] { return command_ == 0 || terminating_; });
    wait_until(Clock::now() + leftover_grace, [&] { return childless_ || terminating_; });
    const std::size_t stragglers = childless_ || terminating_ ? 0 : descendants_of(::getpid()).size();
    if (!childless_) kill_tree();
    outcome_.stragglers = stragglers;
    if (pollfd writable{errors.get(), POLLOUT, 0}; stragglers != 0 && ::poll(&writable, 1, 1000) == 1) {
      const std::string note = fmt::format(
          "weft: ended {} that the command had left running. To let them finish, end the command with `wait`.\n",
          stragglers == 1 ? "1 process" : fmt::format("{} processes", stragglers));
      [[maybe_unused]] const ssize_t written = ::write(errors.get(), note.data(), note.size());
    }
    outcome_.subreaper_exits = terminating_ || !childless_;
    return outcome_;
  }

 private:
  void start(CommandRequest request, int errors) {
    if (::chdir(request.folder.c_str()) != 0) {
      throw std::runtime_error{
          fmt::format("cannot run '{}': cannot enter the folder {}: {}. It must exist on this machine too.",
                      printable(request.argv.front()), request.folder, error_text(errno))};
    }
    set_affinity(request.cpus);
    command_ = spawn({.program = request.argv.front(),
                      .arguments = std::move(request.argv),
                      .environment = std::move(request.environment),
                      .descriptors = {{0, request.streams[0].get()}, {1, request.streams[1].get()}, {2, errors}},
                      .own_process_group = true});
    childless_ = false;
  }

  void kill_tree() {
    if (!parent_gone_ && outcome_.killed_at_bytes == 0) {
      signal_all(SIGTERM);
      wait_until(Clock::now() + sigterm_grace, [&] { return childless_ || parent_gone_; });
    }
    for (const Time deadline = Clock::now() + sigkill_timeout; !childless_ && Clock::now() < deadline;) {
      signal_all(SIGKILL);
      wait_until(Clock::now() + 10ms, [&] { return childless_; });
    }
    if (command_ != 0) outcome_.wait_status = SIGKILL;
  }

  void signal_all(int signal) const {
    // Killing the process group is atomic, so no fork can escape it.
    if (signal == SIGKILL && command_ != 0) ::kill(-command_, signal);
    for (const pid_t pid : descendants_of(::getpid())) ::kill(pid, signal);
  }

  template <class Condition>
  void wait_until(Time deadline, Condition met) {
    while (!met() && Clock::now() < deadline) {
      std::array<pollfd, 2> waits{{{signals_, POLLIN, 0}, {parent_gone_ ? -1 : subreaper_socket, POLLIN, 0}}};
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline - Clock::now(), Duration{}));
      ::poll(waits.data(), waits.size(), deadline == never ? -1 : static_cast<int>(left.count()));
      if (char byte = 0; waits[1].revents != 0) {
        terminating_ = true;
        parent_gone_ = ::read(subreaper_socket, &byte, 1) != 1;
      }
      read_signals();
      terminating_ |= outcome_.killed_at_bytes != 0;
      reap();
    }
  }

  void read_signals() {
    // One entry for each of the three signals, none of which is queued more than once.
    std::array<signalfd_siginfo, 3> received{};
    if (::read(signals_, received.data(), sizeof received) <= 0) return;
    for (const signalfd_siginfo& each : received) {
      outcome_.job_was_signalled |= each.ssi_signo == SIGTERM;
      if (each.ssi_signo == out_of_memory_signal && each.ssi_code == SI_QUEUE)
        outcome_.killed_at_bytes = static_cast<std::uint64_t>(each.ssi_int) << 10;
    }
  }

  void reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (pid != command_) continue;
      outcome_.wait_status = status;
      command_ = 0;
    }
    childless_ = pid < 0;
  }

  int signals_;
  pid_t command_ = 0;  // The command's first process. Zero once it has been reaped.
  bool childless_ = true;
  bool terminating_ = false;
  bool parent_gone_ = false;
  CommandStatus outcome_;
};

// Turns this process into a subreaper if its environment says so. This is the library's first initializer, so none of
// the user's code runs in a subreaper.
[[gnu::constructor(101)]] void run_subreaper_if_asked() {
  if (std::getenv(subreaper_variable) == nullptr) return;
  // In its own session, the subreaper gets no signal that is sent to the worker's process group, and no command can
  // wait for a terminal.
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_NAME, subreaper_name);
  sigset_t signals;
  sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, out_of_memory_signal);
  const int signal_fd = ::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
  if (signal_fd < 0) ::_exit(1);

  while (std::optional<CommandRequest> request = receive_request(subreaper_socket)) {
    const CommandStatus outcome = RunningCommand{signal_fd}.run(std::move(*request));
    if (!send_status(subreaper_socket, outcome) || outcome.subreaper_exits) break;
  }
  ::_exit(0);
}

}  // namespace
}  // namespace weft::detail::exec
