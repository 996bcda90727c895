// What runs in a keeper. It adopts every orphan among its descendants, so neither setsid nor a double fork takes a
// process out of its sight, and having no child left proves that a command's whole tree has ended.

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
#include "worker/exec/keeper_protocol.hpp"
#include "worker/exec/process_tree.hpp"

namespace weft::detail::external {

const char* const keeper_variable = "WEFT_KEEPER";

namespace {

using namespace std::chrono_literals;

constexpr Duration time_to_clean_up = 500ms;
// The gzip of `tool > >(gzip > out.gz)` ends a moment after its shell.
constexpr Duration time_for_stragglers = 1s;
// A process of another user, or one that is stuck in the kernel, will not die.
constexpr Duration time_to_die = 3s;
// Slurm signals a job's processes one after the other.
constexpr Duration time_for_own_signal = 200ms;

/// One command, from its start until nothing of it is left.
class Charge {
 public:
  explicit Charge(int signals) : signals_{signals} {}

  Verdict run(Errand errand) {
    read_signals();
    verdict_ = {};
    const FileDescriptor errors = std::move(errand.streams[2]);
    try {
      start(std::move(errand), errors.get());
    } catch (const std::exception& error) {
      return {.refusal = error.what()};
    }
    wait_until(never, [&] { return command_ == 0 || called_off_; });
    wait_until(Clock::now() + time_for_stragglers, [&] { return childless_ || called_off_; });
    const std::size_t stragglers = childless_ || called_off_ ? 0 : descendants_of(::getpid()).size();
    if (!childless_) end_all();
    verdict_.stragglers = stragglers;
    if (pollfd room{errors.get(), POLLOUT, 0}; stragglers != 0 && ::poll(&room, 1, 1000) == 1) {
      const std::string note = fmt::format(
          "weft: ended {} that the command had left running. To let them finish, end the command with `wait`.\n",
          stragglers == 1 ? "1 process" : fmt::format("{} processes", stragglers));
      [[maybe_unused]] const ssize_t written = ::write(errors.get(), note.data(), note.size());
    }
    if (verdict_.wait_status == SIGTERM || verdict_.wait_status == W_EXITCODE(128 + SIGTERM, 0))
      wait_until(Clock::now() + time_for_own_signal, [&] { return verdict_.job_was_signalled || called_off_; });
    verdict_.keeper_is_spent = called_off_ || !childless_;
    return verdict_;
  }

 private:
  void start(Errand errand, int errors) {
    if (::chdir(errand.folder.c_str()) != 0) {
      throw std::runtime_error{
          fmt::format("cannot run '{}': cannot enter the folder {}: {}. It must exist on this machine too.",
                      printable(errand.words.front()), errand.folder, error_text(errno))};
    }
    set_affinity(errand.cpus);
    command_ = spawn({.program = errand.words.front(),
                      .arguments = std::move(errand.words),
                      .environment = std::move(errand.environment),
                      .descriptors = {{0, errand.streams[0].get()}, {1, errand.streams[1].get()}, {2, errors}},
                      .own_process_group = true});
    childless_ = false;
  }

  void end_all() {
    if (!orphaned_ && verdict_.killed_at_bytes == 0) {
      signal_all(SIGTERM);
      wait_until(Clock::now() + time_to_clean_up, [&] { return childless_ || orphaned_; });
    }
    for (const Time deadline = Clock::now() + time_to_die; !childless_ && Clock::now() < deadline;) {
      signal_all(SIGKILL);
      wait_until(Clock::now() + 10ms, [&] { return childless_; });
    }
    if (command_ != 0) verdict_.wait_status = SIGKILL;
  }

  void signal_all(int signal) const {
    if (signal == SIGKILL && command_ != 0) ::kill(-command_, signal);  // In one step, which no fork can outrun.
    for (const pid_t pid : descendants_of(::getpid())) ::kill(pid, signal);
  }

  template <class Condition>
  void wait_until(Time deadline, Condition met) {
    while (!met() && Clock::now() < deadline) {
      std::array<pollfd, 2> waits{{{signals_, POLLIN, 0}, {orphaned_ ? -1 : keeper_socket, POLLIN, 0}}};
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline - Clock::now(), Duration{}));
      ::poll(waits.data(), waits.size(), deadline == never ? -1 : static_cast<int>(left.count()));
      if (char byte = 0; waits[1].revents != 0) {
        called_off_ = true;
        orphaned_ = ::read(keeper_socket, &byte, 1) != 1;
      }
      read_signals();
      called_off_ |= verdict_.killed_at_bytes != 0;
      reap();
    }
  }

  void read_signals() {
    std::array<signalfd_siginfo, 3> news{};  // Room for each of the signals, none of which queues up.
    if (::read(signals_, news.data(), sizeof news) <= 0) return;
    for (const signalfd_siginfo& each : news) {
      verdict_.job_was_signalled |= each.ssi_signo == SIGTERM;
      if (each.ssi_signo == out_of_memory_signal && each.ssi_code == SI_QUEUE)
        verdict_.killed_at_bytes = static_cast<std::uint64_t>(each.ssi_int) << 10;
    }
  }

  void reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (pid != command_) continue;
      verdict_.wait_status = status;
      command_ = 0;
    }
    childless_ = pid < 0;
  }

  int signals_;
  pid_t command_ = 0;  // Until it is reaped.
  bool childless_ = true;
  bool called_off_ = false;
  bool orphaned_ = false;
  Verdict verdict_;
};

// The library's first initializer, so that none of the user's program runs in a keeper.
[[gnu::constructor(101)]] void keep_if_asked() {
  if (std::getenv(keeper_variable) == nullptr) return;
  // In a session of its own, it is spared what is sent to the worker's group, and no command can wait for a terminal.
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_NAME, keeper_name);
  sigset_t signals;
  sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, out_of_memory_signal);
  const int news = ::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
  if (news < 0) ::_exit(1);

  while (std::optional<Errand> errand = receive_errand(keeper_socket)) {
    const Verdict verdict = Charge{news}.run(std::move(*errand));
    if (!send_verdict(keeper_socket, verdict) || verdict.keeper_is_spent) break;
  }
  ::_exit(0);
}

}  // namespace
}  // namespace weft::detail::external
