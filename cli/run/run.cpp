// `weft run`: each line of a file is a task. The workers are this program too.

#include <fmt/core.h>
#include <wire.pb.h>

#include <cstdlib>
#include <filesystem>

#include "cli/run/line_checkpoint.hpp"
#include "cli/run/run_log.hpp"
#include "cli/subcommand.hpp"
#include "client/session/session.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "launch/bootstrap/fatal_signal_hook.hpp"
#include "launch/bootstrap/init.hpp"
#include "launch/slurm/launch_info.hpp"

namespace weft::detail::cli {
namespace {

// Only this much of the file is submitted at a time. That bounds every process's memory, and still keeps a cluster
// busy.
constexpr std::size_t max_lines_in_flight = 30'000;
constexpr std::size_t max_bytes_in_flight = std::size_t{32} << 20;
constexpr Duration poll_interval = std::chrono::milliseconds{100};

/// The command file and the checkpoint, which are both opened and checked before any command runs.
struct Inputs {
  explicit Inputs(const Invocation& invocation, const std::optional<std::string>& checkpoint)
      : file{invocation.arguments.front(), invocation.flags} {
    if (checkpoint) line_checkpoint.emplace(*checkpoint);
  }

  CommandFile file;
  std::optional<LineCheckpoint> line_checkpoint;
};

/// Submits a file's commands, a window at a time, and records each outcome in the log and the checkpoint.
class Run {
 public:
  Run(Client client, Inputs& inputs, RunPaths paths)
      : client_{std::move(client)},
        file_{inputs.file},
        checkpoint_{inputs.line_checkpoint},
        paths_{std::move(paths)},
        log_{paths_.output, file_.count()} {}

  int run_to_completion() {
    std::optional<std::string> failure;
    try {
      for (submit_more(); !in_flight_.empty(); log_.show_progress()) {
        // Lines mostly end in order, so waiting for the last one wakes this thread least.
        in_flight_.back().future.wait_for(poll_interval);
        collect_finished();
        submit_more();
      }
    } catch (const Error& error) {
      failure = error.what();
    }
    const bool all_succeeded = log_.print_summary();
    if (checkpoint_) checkpoint_->save();
    if (failure) throw Error{*failure};
    return all_succeeded ? 0 : 1;
  }

 private:
  struct SubmittedLine {
    Line line;
    checkpoint::Key key;
    Future<LineOutcome> future;
  };

  void submit_more() {
    while (in_flight_.size() < max_lines_in_flight && bytes_in_flight_ < max_bytes_in_flight) {
      std::optional<Line> line = file_.next();
      if (!line) return;
      const checkpoint::Key key = checkpoint_ ? checkpoint_->key_for_next(line->text) : checkpoint::Key{};
      if (const std::optional<std::string> stem = checkpoint_ ? checkpoint_->find(key) : std::nullopt) {
        log_.record_skipped(*line, *stem);
        continue;
      }
      bytes_in_flight_ += line->text.size();
      Future<LineOutcome> future = submit_line(client_, *line, paths_);
      in_flight_.push_back({std::move(*line), key, std::move(future)});
    }
  }

  // Records the commands that have ended. If the cluster was lost, those that ended earlier are recorded before this
  // throws.
  void collect_finished() {
    std::optional<std::string> loss;
    std::erase_if(in_flight_, [&](const SubmittedLine& submitted) {
      if (!submitted.future.done()) return false;
      try {
        record_outcome(submitted, outcome_of(submitted.future, submitted.line, paths_));
      } catch (const ConnectionLost& error) {
        loss = error.what();
      }
      return true;
    });
    if (loss) throw ConnectionLost{*loss};
    if (checkpoint_) checkpoint_->save_if_due();
  }

  void record_outcome(const SubmittedLine& submitted, const LineOutcome& outcome) {
    bytes_in_flight_ -= submitted.line.text.size();
    const std::string stem = outcome.has_output ? paths_.stem_for(submitted.line.number) : "";
    log_.record(submitted.line, outcome, stem);
    if (checkpoint_ && outcome.succeeded) checkpoint_->add(submitted.key, stem);
  }

  Client client_;
  CommandFile& file_;
  std::optional<LineCheckpoint>& checkpoint_;
  RunPaths paths_;
  RunLog log_;
  std::vector<SubmittedLine> in_flight_;
  std::size_t bytes_in_flight_ = 0;
};

// Starts or joins a cluster. A local cluster has one worker with all the slots, so that a command can have several CPUs
// and all the memory. The flags --gpus and --checkpoint of `weft run` are not the cluster's settings of those names.
Client join_cluster(const Invocation& invocation) {
  launch::Flags flags = invocation.flags;
  flags.erase("gpus");
  flags.erase("checkpoint");
  ::unsetenv("WEFT_CHECKPOINT");  // A scheduler that this process starts must not open that file.
  // The workers of `weft run` read no arguments. On a shared cluster none are passed, which avoids a warning that two
  // runs' arguments differ.
  const std::vector<std::string> arguments =
      invocation.settings.given("scheduler-file") ? std::vector{invocation.argv.front()} : invocation.argv;
  return launch::start_client(launch::Settings{flags}, arguments, launch::ProcessLayout::one_process);
}

void check_shell(const launch::Settings& settings, const std::string& shell) {
  try {
    (void)run_captured({.program = shell, .arguments = {shell, "-c", ""}}, std::chrono::seconds{1});
  } catch (const Error& error) {
    settings.reject("shell", error.what());
  }
}

bool has_checkpoint(const Client& client) {
  wire::Request request;
  request.set_checkpoint_file(true);
  return !Session::of(client).request(request)->text().empty();
}

int run_file(const Invocation& invocation) {
  if (invocation.arguments.size() != 1)
    throw launch::UsageError{"run takes one file of commands, or - for the standard input."};
  const std::optional<std::string> checkpoint = invocation.settings.given("checkpoint");
  RunPaths paths{invocation.settings.text("shell"), std::filesystem::current_path(), {}};
  const std::string output = invocation.settings.text("output");

  // With several ranks, the cluster is formed before the input is checked: only rank 0 returns from joining, and only
  // then can it end the other ranks after a mistake.
  std::optional<Client> client;
  if (slurm::detect_launch().is_multi_rank()) client = join_cluster(invocation);
  Inputs inputs{invocation, checkpoint};
  if (invocation.settings.given("shell") && !invocation.settings.given("scheduler-file"))
    check_shell(invocation.settings, paths.shell);
  if (inputs.file.count() == 0) {
    fmt::print(stderr, "weft: {} has no commands\n", printable(invocation.arguments.front()));
    return 0;
  }
  if (!client) client = join_cluster(invocation);
  if (!checkpoint && has_checkpoint(*client))
    log::warning("the scheduler's checkpoint does not cover commands. Give `weft run` a --checkpoint of its own.");
  paths.output = make_run_folder(output, invocation.arguments.front());
  const launch::FatalSignalHook on_interrupt{
      [text = fmt::format("\nweft: interrupted. What the commands printed so far, and lines.tsv, are in {}\n",
                          printable(paths.output))] { (void)write_all(STDERR_FILENO, text); }};
  return Run{*client, inputs, paths}.run_to_completion();
}

const Subcommand::Registration registration{
    {.name = "run",
     .purpose = "Run each line of a file as a shell command, on a cluster",
     .arguments = "FILE",
     .details = "FILE has one command a line, and - is the standard input. The lines run in any order: on the ranks of "
                "srun or mpirun, on the cluster of --scheduler-file, or else on this machine. The other settings are "
                "for a cluster that it starts. It exits with 1 unless every line succeeds.",
     .examples = {{"On this machine's CPUs", "weft run commands.txt"},
                  {"In a batch job, doing only what earlier jobs left",
                   "srun weft run commands.txt --cpus 4 --retries 1 --checkpoint done.db"},
                  {"On jobs that come and go", "weft slurm --cores 64 --adapt 0:10 -- weft run commands.txt"}},
     .run = run_file}};

}  // namespace
}  // namespace weft::detail::cli
