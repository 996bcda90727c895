// `weft run`: each line of a file is a task. The workers are this program too.

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "cli/run/finished_lines.hpp"
#include "cli/run/run_log.hpp"
#include "cli/subcommand.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "launch/init.hpp"
#include "launch/last_rites.hpp"
#include "launch/slurm/launcher.hpp"

namespace weft::detail::command {
namespace {

// The cluster sees only this much of the file, which bounds every process's memory and is ample to keep it busy.
constexpr std::size_t max_lines_under_way = 30'000;
constexpr std::size_t max_bytes_under_way = std::size_t{32} << 20;
constexpr Duration sweep_interval = std::chrono::milliseconds{100};

/// What is checked before anything runs.
struct Inputs {
  explicit Inputs(const Invocation& call, const std::optional<std::string>& checkpoint)
      : file{call.arguments.front(), call.flags} {
    if (checkpoint) finished.emplace(*checkpoint);
  }

  CommandFile file;
  std::optional<FinishedLines> finished;
};

class Run {
 public:
  Run(Client client, Inputs& inputs, RunPlace place)
      : client_{std::move(client)},
        file_{inputs.file},
        finished_{inputs.finished},
        place_{std::move(place)},
        log_{place_.output, file_.count()} {}

  int to_the_end() {
    std::optional<std::string> trouble;
    try {
      for (submit_more(); !under_way_.empty(); log_.show_progress()) {
        // Lines mostly end in order, so waiting for the last one wakes this thread least.
        under_way_.back().future.wait_for(sweep_interval);
        sweep();
        submit_more();
      }
    } catch (const Error& error) {
      trouble = error.what();
    }
    const bool all_well = log_.conclude();
    if (finished_) finished_->save();
    if (trouble) throw Error{*trouble};
    return all_well ? 0 : 1;
  }

 private:
  struct Started {
    Line line;
    Key key;
    Future<LineOutcome> future;
  };

  void submit_more() {
    while (under_way_.size() < max_lines_under_way && bytes_under_way_ < max_bytes_under_way) {
      std::optional<Line> line = file_.next();
      if (!line) return;
      const Key key = finished_ ? finished_->key_for_next(line->text) : Key{};
      if (const std::optional<std::string> stem = finished_ ? finished_->find(key) : std::nullopt) {
        log_.note_skipped(*line, *stem);
        continue;
      }
      bytes_under_way_ += line->text.size();
      Future<LineOutcome> future = submit_line(client_, *line, place_);
      under_way_.push_back({std::move(*line), key, std::move(future)});
    }
  }

  // Those that ended before the cluster was lost still count.
  void sweep() {
    std::optional<std::string> loss;
    std::erase_if(under_way_, [&](const Started& started) {
      if (!started.future.done()) return false;
      try {
        take(started, outcome_of(started.future, started.line, place_));
      } catch (const ConnectionLost& error) {
        loss = error.what();
      }
      return true;
    });
    if (loss) throw ConnectionLost{*loss};
    if (finished_) finished_->save_if_due();
  }

  void take(const Started& started, const LineOutcome& outcome) {
    bytes_under_way_ -= started.line.text.size();
    const std::string stem = outcome.has_output ? place_.stem_for(started.line.number) : "";
    log_.note(started.line, outcome, stem);
    if (finished_ && outcome.succeeded) finished_->add(started.key, stem);
  }

  Client client_;
  CommandFile& file_;
  std::optional<FinishedLines>& finished_;
  RunPlace place_;
  RunLog log_;
  std::vector<Started> under_way_;
  std::size_t bytes_under_way_ = 0;
};

// One worker with all the slots, so that a command can have several CPUs and all the memory.
Client join_cluster(const Invocation& call) {
  Flags flags = call.flags;
  flags.erase("gpus");
  flags.erase("checkpoint");
  ::unsetenv("WEFT_CHECKPOINT");  // It is not for a scheduler that this process starts.
  // Its workers read no arguments, so two runs that share a cluster need no warning that theirs differ.
  const std::vector<std::string> arguments =
      call.settings.text("scheduler-file") ? std::vector{call.argv.front()} : call.argv;
  return start_client(Settings{flags}, arguments, Spread::one_process);
}

void check_shell(const Settings& settings, const std::string& shell) {
  try {
    (void)run_captured({.program = shell, .arguments = {shell, "-c", ""}}, std::chrono::seconds{1});
  } catch (const Error& error) {
    settings.reject("shell", error.what());
  }
}

int run_file(const Invocation& call) {
  if (call.arguments.size() != 1) throw UsageError{"run takes one file of commands, or - for the standard input."};
  const std::optional<std::string> checkpoint = call.settings.text("checkpoint");
  RunPlace place{call.settings.text("shell").value_or("/bin/sh"), std::filesystem::current_path(), {}};
  const std::string output = call.settings.text("output").value_or("weft-output");

  // Of several ranks only the first comes back from joining, and only then can it tell the others of a mistake.
  std::optional<Client> client;
  if (slurm::detect_placement().one_of_several()) client = join_cluster(call);
  Inputs inputs{call, checkpoint};
  if (call.settings.text("shell") && !call.settings.text("scheduler-file")) check_shell(call.settings, place.shell);
  if (inputs.file.count() == 0) {
    fmt::print(stderr, "weft: {} has no commands\n", printable(call.arguments.front()));
    return 0;
  }
  if (!client) client = join_cluster(call);
  if (!checkpoint && client->scheduler_info().find("\"checkpoint\":{") != std::string::npos)
    log::warning("the scheduler's checkpoint does not cover commands. Give `weft run` a --checkpoint of its own.");
  place.output = make_run_folder(output, call.arguments.front());
  const LastRites last_words{
      [text = fmt::format("\nweft: interrupted. What the commands printed so far, and lines.tsv, are in {}\n",
                          printable(place.output))] { (void)write_all(STDERR_FILENO, text); }};
  return Run{*client, inputs, place}.to_the_end();
}

std::vector<SettingInfo> own_flags() {
  std::vector<SettingInfo> flags = flags_for_each_command();
  flags.insert(
      flags.end(),
      {{"checkpoint", "FILE", 0, "Skip the commands that this file says have succeeded, and add those that do"},
       {"output", "FOLDER", 0, "Where each run gets a folder for what its commands print (default: weft-output)"},
       {"shell", "PROGRAM", 0, "What runs each command, after -c (default: /bin/sh)"}});
  return flags;
}

const Subcommand::Entry entry{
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
     .flags = own_flags(),
     .audience = for_anyone | for_scheduler | for_worker,
     .without = {"program", "lifetime", "drain-margin", "idle-timeout"},
     .run = run_file}};

}  // namespace
}  // namespace weft::detail::command
