#include "worker/supervisor/worker_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <future>

#include "common/base/happens_before.hpp"
#include "common/os/allocation.hpp"
#include "common/os/limits.hpp"
#include "worker/supervisor/backtrace.hpp"

namespace weft::detail::supervisor {
namespace {

// The control block's descriptor in the worker. It is high, so that a wrapper script's redirections do not close it.
constexpr int control_block_fd = 97;

// Returns the wait status. The process stays a zombie, so that its pid cannot be reused while it may be signalled.
std::optional<int> wait_without_reaping(pid_t pid) {
  siginfo_t info{};
  while (::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
}

}  // namespace

WorkerProcess::WorkerProcess(std::shared_ptr<const Program> program, const std::string& launch,
                             const Environment& variables, std::map<int, int> streams,
                             std::function<void(ProcessExit)> on_exit)
    : program_{std::move(program)} {
  block_->launch.append(launch);
  // The worker is in a background process group, which must not read from the terminal.
  const FileDescriptor no_input{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
  Command command{.program = program_->executable(), .arguments = program_->arguments(), .own_process_group = true};
  command.descriptors = {{STDIN_FILENO, no_input.get()}, {control_block_fd, block_.descriptor()}};
  command.descriptors.merge(streams);
  const ClientRun& run = program_->run();
  // If this node cannot enter the folder, the worker says so once it has joined.
  if (::access(run.folder.c_str(), X_OK) == 0) command.folder = run.folder;
  for (const auto& [name, value] : run.variables) command.environment[name] = value;
  for (const auto& [name, value] : variables) command.environment[name] = value;
  command.environment[worker_variable] = std::to_string(control_block_fd);

  const auto promise = std::make_shared<std::promise<pid_t>>();
  std::future<pid_t> started = promise->get_future();
  thread_ = start_thread("weft-watch", [this, &command, promise, on_exit = std::move(on_exit)] {
    pid_t pid = 0;
    try {
      pid = spawn(command);
      tsan::release(promise.get());
      promise->set_value(pid);
    } catch (...) {
      return promise->set_exception(std::current_exception());
    }
    on_exit(await_exit(pid));
  });
  try {
    pid_ = started.get();
    tsan::acquire(promise.get());
  } catch (...) {
    thread_.join();
    throw;
  }
}

WorkerProcess::~WorkerProcess() {
  kill(WorkerExit::Cause::infrastructure, "was ended by its supervisor");
  thread_.join();
  wait_for_exit(pid_);
}

void WorkerProcess::kill(WorkerExit::Cause cause, const std::string& how) {
  if (!killed_) {
    kill_reason_ = {cause, how};
    tsan::release(&killed_);
    killed_ = true;
  }
  siginfo_t info{};
  if (::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOWAIT | WNOHANG) != 0)
    return;  // The user's code has reaped the process.
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // A task may have moved the worker out of its process group.
}

ProcessExit WorkerProcess::await_exit(pid_t pid) const {
  const std::optional<std::uint64_t> oom_kills_before = oom_kill_count();
  ExitEvidence evidence{wait_without_reaping(pid)};
  evidence.oom_killed = evidence.wait_status == SIGKILL && oom_kill_count() > oom_kills_before;
  if (killed_) {
    tsan::acquire(&killed_);
    evidence.kill_reason = kill_reason_;
  }
  ProcessExit exit = classify_exit(*block_, evidence);
  std::string& backtrace = exit.report.backtrace;
  if (!backtrace.empty()) backtrace = readable_backtrace(backtrace, program_->readable_path());
  return exit;
}

}  // namespace weft::detail::supervisor
