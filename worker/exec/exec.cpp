#include "worker/exec/exec.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>

#include <filesystem>

#include <weft/task.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/affinity.hpp"
#include "worker/exec/keeper.hpp"
#include "worker/exec/process_tree.hpp"
#include "worker/exec/streams.hpp"
#include "worker/exec/variables.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail::external {
namespace {

using namespace std::chrono_literals;

constexpr Duration stop_flag_interval = 50ms;
constexpr Duration weighing_interval = 100ms;
constexpr int rest_per_weighing = 50;
constexpr int max_starts = 4;

std::string named(const std::vector<std::string>& command) {
  return fmt::format("`{}`", printable(shortened(joined(command, " "), 300)));
}

void check_request(const std::vector<std::string>& command, const ExecOptions& options) {
  if (command.empty() || command.front().empty())
    throw Error{"weft::exec was given no program. Call it as in weft::exec({\"gzip\", path})."};
  const auto check = [&](bool sound, const char* fault) {
    if (!sound) throw Error{fmt::format("cannot run {}: {}", named(command), fault)};
  };
  const auto whole = [](const std::string& text) { return text.find('\0') == std::string::npos; };
  for (const std::string& word : command) check(whole(word), "a word has a zero byte. Pass such data as `input`.");
  for (const std::string* path : {&options.folder, &options.input_file, &options.output_file, &options.errors_file})
    check(whole(*path), "a path has a zero byte.");
  for (const auto& [name, value] : options.environment) {
    check(!name.empty() && whole(name) && name.find('=') == std::string::npos && whole(value.value_or("")),
          "a variable's name is empty or has '=', or it has a zero byte.");
  }
  check(options.input.empty() || options.input_file.empty(), "it has both `input` and `input_file`. Give one.");
  check(!options.timeout || options.timeout->count() > 0, "its `timeout` is not positive. Leave it out for none.");
}

Errand plan_errand(const std::vector<std::string>& command, const ExecOptions& options) {
  Errand errand{command, without_rank_variables(current_environment()), {}};
  std::error_code error;
  errand.folder =
      options.folder.empty() ? std::filesystem::current_path(error) : std::filesystem::absolute(options.folder, error);
  if (error) {
    throw Error{fmt::format("cannot run {}: the working folder is gone ({}). Give an absolute `folder`.",
                            named(command), error.message())};
  }
  errand.environment["PWD"] = errand.folder;
  // OpenMP and the BLAS libraries would take every core of the worker, in each of its tasks.
  if (const Job* job = Worker::current_job())
    errand.environment.emplace("OMP_NUM_THREADS", std::to_string(std::max(1U, job->cpus)));
  for (const auto& [name, value] : options.environment) {
    if (value)
      errand.environment[name] = *value;
    else
      errand.environment.erase(name);
  }
  errand.cpus = affinity_of();
  return errand;
}

/// Keeps a command's memory on its worker's board. One that ends quickly is never weighed.
class Scales {
 public:
  Scales() = default;
  Scales(const Scales&) = delete;
  Scales& operator=(const Scales&) = delete;
  ~Scales() { show(0); }

  void weigh_if_due(pid_t keeper, Time now) {
    if (now < due_ || Worker::instance() == nullptr) return;
    show(memory_of(descendants_of(keeper)));
    due_ = now + std::clamp<Duration>((Clock::now() - now) * rest_per_weighing, weighing_interval, 2s);
  }

 private:
  void show(std::uint64_t bytes) {
    if (bytes != shown_) Worker::instance()->board().command_bytes += bytes - std::exchange(shown_, bytes);
  }

  std::uint64_t shown_ = 0;
  Time due_ = Clock::now() + weighing_interval;
};

struct Watched {
  Verdict verdict;
  bool called_off = false;
};

// Our copies of the pipes' write ends stay open, so a quiet command wakes this thread only once, with its verdict.
Watched watch(const Errand& errand, Streams& streams, Time deadline) {
  std::unique_ptr<Keeper> keeper = Keeper::entrust(errand);
  Scales scales;
  Watched watched;
  std::array<pollfd, 3> waits{
      {{keeper->socket(), POLLIN, 0}, {streams.pipe(1), POLLIN, 0}, {streams.pipe(2), POLLIN, 0}}};
  // The verdict is looked for before the pipes, so all that came before it is read.
  while (waits[0].revents == 0) {
    const Time now = Clock::now();
    if (!watched.called_off && (now >= deadline || this_task::stop_requested())) {
      watched.called_off = true;
      keeper->call_off();
    }
    scales.weigh_if_due(keeper->pid(), now);
    const Duration pause = watched.called_off ? stop_flag_interval : std::min(deadline - now, stop_flag_interval);
    if (::poll(waits.data(), waits.size(),
               static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(pause).count())) <= 0)
      continue;
    for (const int stream : {1, 2}) {
      if (waits.at(stream).revents != 0) streams.read(stream);
    }
  }
  watched.verdict = keeper->verdict();
  // Any other process may have no second command, and should be left with no child that it does not know of.
  if (Worker::instance() != nullptr && !watched.called_off && !watched.verdict.keeper_is_spent)
    Keeper::put_by(std::move(keeper));
  return watched;
}

void throw_if_stopped(const std::vector<std::string>& command) {
  if (this_task::stop_requested()) throw Cancelled{named(command) + " was ended, because its task was stopped."};
}

}  // namespace

Execution execute(const std::vector<std::string>& command, const ExecOptions& options, const OutputTap& tap) {
  check_request(command, options);
  throw_if_stopped(command);
  const Duration limit = options.timeout ? from_seconds(options.timeout->count()) : forever;
  Errand errand = plan_errand(command, options);
  for (int start = 1;; ++start) {
    Streams streams{options, errand.folder, tap, errand.streams};
    const auto [verdict, called_off] = watch(errand, streams, Clock::now() + limit);
    throw_if_stopped(command);
    if (!verdict.refusal.empty()) throw Error{verdict.refusal};
    // Slurm is ending the job, which is no fault of the command's. The task either gets done in the time that is left,
    // or is lost with its worker and runs elsewhere.
    if (verdict.wait_status != 0 && verdict.job_was_signalled && !called_off && Worker::instance() != nullptr &&
        start < max_starts) {
      log::warning("starting {} again, since the SIGTERM that ended it was sent to the whole job", named(command));
      if (tap.start_over) tap.start_over();
      continue;
    }

    Execution execution;
    ExecResult& result = execution.result;
    result.signal = WIFSIGNALED(verdict.wait_status) ? WTERMSIG(verdict.wait_status) : 0;
    if (verdict.killed_at_bytes != 0) result.signal = SIGKILL;  // Even if its first process had ended well.
    result.status = result.signal != 0 ? 128 + result.signal : WEXITSTATUS(verdict.wait_status);
    result.timed_out = called_off;
    if (result.timed_out || result.status != 0) {
      execution.ending =
          result.timed_out ? "timed out after " + format_duration(limit) : describe_exit(verdict.wait_status);
      execution.end_of_errors = streams.end_of_errors();
    }
    if (verdict.killed_at_bytes != 0) {
      execution.ending = fmt::format(
          "was killed for using {} of memory, the most of any command when its worker passed --memory-limit",
          format_bytes(verdict.killed_at_bytes));
    }
    execution.stragglers = verdict.stragglers;
    streams.move_to(result);
    return execution;
  }
}

}  // namespace weft::detail::external

weft::ExecResult weft::exec(const std::vector<std::string>& command, const ExecOptions& options) {
  detail::external::Execution execution = detail::external::execute(command, options);
  if (!options.check || execution.ending.empty()) return std::move(execution.result);
  const std::string text = fmt::format("{} {}{}{}", detail::external::named(command), execution.ending,
                                       execution.end_of_errors.empty() ? ", and wrote nothing to its standard error."
                                                                       : ". Its standard error ends with:\n",
                                       execution.end_of_errors);
  if (execution.result.timed_out) throw TimedOut{text};
  throw Error{text};
}
