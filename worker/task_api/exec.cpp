#include "worker/task_api/exec.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>

#include <filesystem>
#include <thread>

#include <weft/task.hpp>

#include "common/base/active_clock.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/affinity.hpp"
#include "common/os/launch_detection.hpp"
#include "common/os/running_time.hpp"
#include "common/os/shell.hpp"
#include "worker/exec/environment.hpp"
#include "worker/exec/failure_delay.hpp"
#include "worker/exec/process_tree.hpp"
#include "worker/exec/streams.hpp"
#include "worker/exec/subreaper.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail::exec {
namespace {

using namespace std::chrono_literals;

constexpr Duration stop_flag_interval = 50ms;
constexpr Duration min_sample_interval = 100ms;
// After a measurement, the next one waits this many times as long as the measurement took.
constexpr int idle_time_per_sample_time = 50;
// How often a command is started if signals to the whole job keep ending it.
constexpr int max_starts = 4;
constexpr Duration sigterm_poll_interval = 10ms;

std::string quoted_command(const std::vector<std::string>& command) {
  return fmt::format("`{}`", printable(shortened(shell_line(command), 300)));
}

void check_request(const std::vector<std::string>& command, const ExecOptions& options) {
  if (command.empty() || command.front().empty())
    throw Error{"weft::exec was given no program. Call it as in weft::exec({\"gzip\", path})."};
  const auto check = [&](bool valid, const char* fault) {
    if (!valid) throw Error{fmt::format("cannot run {}: {}", quoted_command(command), fault)};
  };
  const auto has_no_nul = [](const std::string& text) { return text.find('\0') == std::string::npos; };
  for (const std::string& word : command) check(has_no_nul(word), "a word has a zero byte. Pass such data as `input`.");
  for (const std::string* path : {&options.folder, &options.input_file, &options.output_file, &options.errors_file})
    check(has_no_nul(*path), "a path has a zero byte.");
  for (const auto& [name, value] : options.environment) {
    check(!name.empty() && has_no_nul(name) && name.find('=') == std::string::npos && has_no_nul(value.value_or("")),
          "a variable's name is empty or has '=', or it has a zero byte.");
  }
  check(options.input.empty() || options.input_file.empty(), "it has both `input` and `input_file`. Give one.");
  check(!options.timeout || options.timeout->count() > 0, "its `timeout` is not positive. Leave it out for none.");
}

CommandRequest make_request(const std::vector<std::string>& command, const ExecOptions& options) {
  CommandRequest request{command, without_rank_variables(current_environment()), {}};
  std::error_code error;
  request.folder =
      options.folder.empty() ? std::filesystem::current_path(error) : std::filesystem::absolute(options.folder, error);
  if (error) {
    throw Error{fmt::format("cannot run {}: the working folder is gone ({}). Give an absolute `folder`.",
                            quoted_command(command), error.message())};
  }
  request.environment["PWD"] = request.folder;
  // By default, OpenMP and the BLAS libraries would use every core of the worker for each task's command.
  if (const worker::LocalTask* task = worker::Worker::current_task())
    request.environment.emplace("OMP_NUM_THREADS", std::to_string(std::max(1U, task->cpus)));
  for (const auto& [name, value] : options.environment) {
    if (value)
      request.environment[name] = *value;
    else
      request.environment.erase(name);
  }
  request.cpus = affinity_of();
  return request;
}

/// Measures a command's memory periodically, and adds it to the total in the worker's control block. A command that
/// ends quickly is never measured.
class MemorySampler {
 public:
  MemorySampler() = default;
  MemorySampler(const MemorySampler&) = delete;
  MemorySampler& operator=(const MemorySampler&) = delete;
  ~MemorySampler() { publish(0); }

  void sample_if_due(pid_t subreaper, Time now) {
    if (now < due_ || worker::Worker::instance() == nullptr) return;
    publish(memory_of(descendants_of(subreaper)));
    due_ = now + std::clamp<Duration>((Clock::now() - now) * idle_time_per_sample_time, min_sample_interval, 2s);
  }

 private:
  void publish(std::uint64_t bytes) {
    if (bytes != published_)
      worker::Worker::instance()->control_block().command_bytes += bytes - std::exchange(published_, bytes);
  }

  std::uint64_t published_ = 0;
  Time due_ = Clock::now() + min_sample_interval;
};

struct CommandRun {
  CommandStatus outcome;
  bool terminated = false;
  Time started = Clock::now();
  Time ended{};
};

// Runs the command and collects its output. This process keeps the pipes' write ends open, so a command without output
// wakes this thread only once, with its status.
CommandRun run_once(const CommandRequest& request, Streams& streams, Duration limit) {
  CommandRun run;
  ActiveClock clock;
  const Time deadline = running_time() + limit;
  clock.start(running_time());
  std::unique_ptr<Subreaper> subreaper = Subreaper::submit(request);
  MemorySampler sampler;
  std::array<pollfd, 3> waits{
      {{subreaper->socket(), POLLIN, 0}, {streams.pipe(1), POLLIN, 0}, {streams.pipe(2), POLLIN, 0}}};
  // poll checks the socket before the pipes, so all output that was written before the status is read.
  while (waits[0].revents == 0) {
    const Time now = clock.read(running_time());
    if (!run.terminated && (now >= deadline || this_task::stop_requested())) {
      run.terminated = true;
      subreaper->terminate_command();
    }
    sampler.sample_if_due(subreaper->pid(), Clock::now());
    const Duration pause = run.terminated ? stop_flag_interval : std::min(deadline - now, stop_flag_interval);
    if (::poll(waits.data(), waits.size(),
               static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(pause).count())) <= 0)
      continue;
    for (const int stream : {1, 2}) {
      if (waits.at(stream).revents != 0) streams.read(stream);
    }
  }
  run.outcome = subreaper->outcome();
  run.ended = Clock::now();
  // Only a worker reuses subreapers. Another process may never run a second command, and should not be left with a
  // child that it does not know of.
  if (worker::Worker::instance() != nullptr && !run.terminated && !run.outcome.subreaper_exits)
    Subreaper::return_to_pool(std::move(subreaper));
  return run;
}

void throw_if_stopped(const std::vector<std::string>& command) {
  if (this_task::stop_requested())
    throw Cancelled{quoted_command(command) + " was ended, because its task was stopped."};
}

// A shell can succeed although a signal has ended its child, as in `producer | gzip >out`. So a success does not count
// if the job was signalled while the command ran, or just after.
bool success_is_in_doubt(const CommandRun& run, const worker::WorkerLink& link) {
  static const bool is_in_job = !slurm::detect_job_id().empty();
  const bool job_is_ending = link.last_sigterm() != Time{};
  const Duration delay = is_in_job ? success_delay(run.ended - run.started, job_is_ending) : Duration{};
  if (delay == Duration{} || run.outcome.job_was_signalled) return run.outcome.job_was_signalled;
  std::this_thread::sleep_until(run.ended + delay);
  return link.last_sigterm() >= std::max(run.started, run.ended - delay);
}

// Whether a signal to the whole job ended the command, which is then not at fault. After SIGTERM the worker lives on.
// After SIGKILL it dies in this function, and its task runs elsewhere.
bool was_ended_with_its_job(const CommandRun& run) {
  const worker::Worker* worker = worker::Worker::instance();
  const CommandStatus& outcome = run.outcome;
  if (worker == nullptr || outcome.killed_at_bytes != 0 || run.terminated) return false;
  if (outcome.wait_status == 0) return success_is_in_doubt(run, worker->link());
  // A SIGTERM that the worker got long ago and the subreaper did not was meant for the worker alone.
  const Time earliest = std::max(run.started, run.ended - FailureDelay::after_signal);
  const auto got_sigterm = [&] { return outcome.job_was_signalled || worker->link().last_sigterm() >= earliest; };
  // A command that started while Slurm goes through its list with SIGKILL would escape, so that delay is never cut
  // short.
  const bool was_killed = was_ended_by(SIGKILL, outcome.wait_status);
  thread_local FailureDelay delay;
  const Time deadline = run.ended + delay.next(outcome.wait_status, run.ended);
  while ((was_killed || !got_sigterm()) && Clock::now() < deadline && !this_task::stop_requested())
    std::this_thread::sleep_for(std::min(deadline - Clock::now(), sigterm_poll_interval));
  return got_sigterm();
}

// Returns how the command ended, or nothing if it is to start again, which needs `may_restart`.
std::optional<CommandRun> run_unless_job_ends(const CommandRequest& request, Streams& streams, Duration limit,
                                              bool may_restart) {
  const Time started = Clock::now();
  try {
    CommandRun run = run_once(request, streams, limit);
    if (was_ended_with_its_job(run) && may_restart) return std::nullopt;
    return run;
  } catch (const SubreaperLost& error) {
    const CommandRun killed{.outcome = {.wait_status = SIGKILL}, .started = started, .ended = Clock::now()};
    if (was_ended_with_its_job(killed) && may_restart) return std::nullopt;
    throw Error{error.what()};
  }
}

}  // namespace

Execution execute(const std::vector<std::string>& command, const ExecOptions& options, const OutputTap& tap) {
  check_request(command, options);
  throw_if_stopped(command);
  const Duration limit = options.timeout ? from_seconds(options.timeout->count()) : forever;
  CommandRequest request = make_request(command, options);
  for (int start = 1;; ++start) {
    Streams streams{options, request.folder, tap, request.streams};
    const std::optional<CommandRun> run = run_unless_job_ends(request, streams, limit, start < max_starts);
    throw_if_stopped(command);
    // The task either finishes in the time that its job has left, or is lost with its worker and runs elsewhere.
    if (!run) {
      log::warning("starting {} again, since the whole job was signalled while it ran", quoted_command(command));
      if (tap.start_over) tap.start_over();
      continue;
    }
    const CommandStatus& outcome = run->outcome;
    if (!outcome.start_error.empty()) throw Error{outcome.start_error};

    Execution execution;
    ExecResult& result = execution.result;
    result.signal = WIFSIGNALED(outcome.wait_status) ? WTERMSIG(outcome.wait_status) : 0;
    // A kill for memory counts as SIGKILL even if the command's first process had exited successfully.
    if (outcome.killed_at_bytes != 0) result.signal = SIGKILL;
    result.status = result.signal != 0 ? 128 + result.signal : WEXITSTATUS(outcome.wait_status);
    result.timed_out = run->terminated;
    if (result.timed_out || result.status != 0) {
      execution.ending =
          result.timed_out ? "timed out after " + format_duration(limit) : describe_exit(outcome.wait_status);
      execution.end_of_errors = streams.end_of_errors();
    }
    if (outcome.killed_at_bytes != 0) {
      execution.ending = fmt::format(
          "was killed for using {} of memory, the most of any command when its worker passed --memory-limit",
          format_bytes(outcome.killed_at_bytes));
    }
    execution.duration = run->ended - run->started;
    execution.stragglers = outcome.stragglers;
    streams.move_to(result);
    return execution;
  }
}

}  // namespace weft::detail::exec

weft::ExecResult weft::exec(const std::vector<std::string>& command, const ExecOptions& options) {
  detail::exec::Execution execution = detail::exec::execute(command, options);
  if (!options.check || execution.ending.empty()) return std::move(execution.result);
  const std::string text = fmt::format("{} {}{}{}", detail::exec::quoted_command(command), execution.ending,
                                       execution.end_of_errors.empty() ? ", and wrote nothing to its standard error."
                                                                       : ". Its standard error ends with:\n",
                                       execution.end_of_errors);
  if (execution.result.timed_out) throw TimedOut{text};
  throw Error{text};
}
