#include "worker/supervisor/worker_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <future>

#include "common/os/allocation.hpp"
#include "common/os/limits.hpp"
#include "worker/supervisor/backtrace.hpp"

namespace weft::detail::supervisor {
namespace {

// High, so that a wrapper script's own redirections do not close it.
constexpr int control_block_fd = 97;

// Leaves the process unreaped, so that its id stays ours to signal.
std::optional<int> await_end(pid_t pid) {
  siginfo_t info{};
  while (::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
}

bool comes_from_outside(int signal) {
  return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

}  // namespace

WorkerProcess::WorkerProcess(std::shared_ptr<const Program> program, const std::string& launch,
                             const Environment& variables, std::map<int, int> streams,
                             std::function<void(Ending)> ended)
    : program_{std::move(program)} {
  block_->launch.append(launch);
  // It has a process group of its own, which must not read from the terminal.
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
  thread_ = start_thread("weft-watch", [this, &command, promise, ended = std::move(ended)] {
    pid_t pid = 0;
    try {
      promise->set_value(pid = spawn(command));
    } catch (...) {
      return promise->set_exception(std::current_exception());
    }
    const std::optional<std::uint64_t> kills_before = oom_kill_count();
    const std::optional<int> status = await_end(pid);
    ended(examine(status, status == SIGKILL && oom_kill_count() > kills_before));
  });
  try {
    pid_ = started.get();
  } catch (...) {
    thread_.join();
    throw;
  }
}

WorkerProcess::~WorkerProcess() {
  kill(WorkerExit::Cause::outside, "was ended by its supervisor");
  thread_.join();
  wait_for_exit(pid_);
}

void WorkerProcess::kill(WorkerExit::Cause cause, const std::string& how) {
  if (!killed_) {
    intended_ = {cause, how};
    killed_ = true;
  }
  siginfo_t info{};
  if (::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOWAIT | WNOHANG) != 0)
    return;  // Reaped by the user's code.
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // A task may have taken it out of its group.
}

WorkerProcess::Ending WorkerProcess::examine(std::optional<int> wait_status, bool kernel_killed_for_memory) const {
  const ControlBlock& block = *block_;
  Ending ending{std::min(block.phase.load(), ControlBlock::Phase::ends_refused), {}};
  WorkerExit& exit = ending.exit;
  const int signal = wait_status && WIFSIGNALED(*wait_status) ? WTERMSIG(*wait_status) : 0;
  exit.how = wait_status ? describe_exit(*wait_status) : "ended";

  if (ending.phase > ControlBlock::Phase::serving) {
    exit.how = "ended: " + std::string{block.last_words.view()};
  } else if (!block.card_error.view().empty()) {
    exit = {WorkerExit::Cause::crashed, "ended at a CUDA error: " + std::string{block.card_error.view()}};
    ending.lost_card = true;
  } else if (killed_ && block.crash_claimed == 0) {
    exit = intended_;
  } else if (kernel_killed_for_memory) {
    exit = {WorkerExit::Cause::memory,
             "was killed by the kernel with SIGKILL, because its job or node ran out of memory"};
  } else if (block.signal_came_from_outside != 0 ||
             (block.crash_claimed == 0 && (comes_from_outside(signal) || !wait_status))) {
    exit.cause = WorkerExit::Cause::killed;
  } else {
    exit.cause = WorkerExit::Cause::crashed;
    exit.backtrace = readable_backtrace(block.backtrace.view(), program_->readable_path());
  }

  const auto suspect = [&](const ControlBlock::RunningTask& slot) {
    if (slot.path != TaskPath::none) exit.suspects.push_back({slot.path, slot.position});
  };
  if (exit.cause == WorkerExit::Cause::crashed) suspect(block.culprit);
  if (exit.cause != WorkerExit::Cause::outside && exit.suspects.empty()) {
    std::for_each_n(block.slots.begin(), std::min<std::size_t>(block.slots_used, ControlBlock::slot_count), suspect);
  }
  return ending;
}

}  // namespace weft::detail::supervisor
