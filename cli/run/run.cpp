// `weft run`: each line of a file is a task. The workers are this program too.

#include <fmt/core.h>
#include <wire.pb.h>

#include <cstdlib>
#include <filesystem>

#include "cli/run/dry_run.hpp"
#include "cli/run/runner.hpp"
#include "cli/run/worker_offers.hpp"
#include "cli/subcommand.hpp"
#include "client/session/session.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/launch_detection.hpp"
#include "common/os/process.hpp"
#include "launch/bootstrap/fatal_signal_hook.hpp"
#include "launch/bootstrap/init.hpp"

namespace weft::detail::cli {
namespace {

// Starts or joins a cluster. A local cluster has one worker with all the slots, so that a command can have several CPUs
// and all the memory. The flags --gpus, --resources and --checkpoint of `weft run` are not the cluster's settings of
// those names.
Client join_cluster(const Invocation& invocation) {
  launch::Flags flags = invocation.flags;
  for (const char* own : {"gpus", "resources", "checkpoint"}) flags.erase(own);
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

// Whether the run uses a cluster that is already running. Ranks form one of their own, even with a scheduler file.
bool uses_running_cluster(const Invocation& invocation, const slurm::LaunchInfo& launch_info) {
  return invocation.settings.given("scheduler-file") && !launch_info.is_multi_rank();
}

// Reads the commands, and makes every check that needs no cluster.
CommandFile read_commands(const Invocation& invocation, const slurm::LaunchInfo& launch_info) {
  CommandFile file{invocation.arguments.front(), invocation.flags};
  if (!uses_running_cluster(invocation, launch_info)) check_offers_of_own_cluster(file);
  if (invocation.settings.given("shell") && !invocation.settings.given("scheduler-file"))
    check_shell(invocation.settings, invocation.settings.text("shell"));
  return file;
}

int dry_run(const Invocation& invocation, const slurm::LaunchInfo& launch_info) {
  if (launch_info.is_multi_rank() && launch_info.rank != 0) return 0;
  CommandFile file = read_commands(invocation, launch_info);
  const std::optional<std::string> path = invocation.settings.given("checkpoint");
  if (!path) {
    list_commands(file, nullptr);
    return 0;
  }
  try {
    LineCheckpoint line_checkpoint{*path, LineCheckpoint::Access::read_only};
    list_commands(file, &line_checkpoint);
    return 0;
  } catch (const checkpoint::StorageError&) {
    // A commit that is in progress, or was cut short, makes the file seem damaged.
    const std::optional<std::string> owner = checkpoint::Lease::owner_of(checkpoint::Paths{*path});
    if (!owner) throw;
    throw Error{
        fmt::format("cannot read the checkpoint {0} while {1} writes it. Try again. If that process was "
                    "killed, `weft checkpoint {0}` tidies up after it.",
                    *path, *owner)};
  }
}

int run_file(const Invocation& invocation) {
  if (invocation.arguments.size() != 1)
    throw launch::UsageError{"run takes one file of commands, or - for the standard input."};
  const slurm::LaunchInfo launch_info = slurm::detect_launch();
  if (invocation.has("dry-run")) return dry_run(invocation, launch_info);
  const std::optional<std::string> checkpoint_path = invocation.settings.given("checkpoint");
  RunPaths paths{invocation.settings.text("shell"), std::filesystem::current_path(), {}};
  const std::string output = invocation.settings.text("output");

  // With several ranks, the cluster is formed before the input is checked: only rank 0 returns from joining, and only
  // then can it end the other ranks after a mistake.
  std::optional<Client> client;
  if (launch_info.is_multi_rank()) client = join_cluster(invocation);
  CommandFile file = read_commands(invocation, launch_info);
  std::optional<LineCheckpoint> line_checkpoint;
  if (checkpoint_path) line_checkpoint.emplace(*checkpoint_path, LineCheckpoint::Access::write);
  if (file.count() == 0) {
    fmt::print(stderr, "weft: {} has no commands\n", printable(invocation.arguments.front()));
    return 0;
  }
  if (!client) client = join_cluster(invocation);
  if (uses_running_cluster(invocation, launch_info)) check_offers_of_running_cluster(file, *client);
  if (!line_checkpoint && has_checkpoint(*client))
    log::warning("the scheduler's checkpoint does not cover commands. Give `weft run` a --checkpoint of its own.");
  paths.output = make_run_folder(output, invocation.arguments.front());
  const launch::FatalSignalHook on_interrupt{
      [text = fmt::format("\nweft: interrupted. What the commands printed so far, and lines.tsv, are in {}\n",
                          printable(paths.output))] { (void)write_all(STDERR_FILENO, text); }};
  return Runner{*client, file, line_checkpoint ? &*line_checkpoint : nullptr, paths}.run() ? 0 : 1;
}

const Subcommand::Registration registration{
    {.name = "run",
     .purpose = "Run each line of a file as a shell command, on a cluster",
     .arguments = "FILE",
     .details = "FILE has one command a line, and - is the standard input. The lines run in any order, but those below "
                "a line '#weft wait' start only after all above it have succeeded. They run on the ranks of srun or "
                "mpirun, on the cluster of --scheduler-file, or else on this machine. The other settings are for a "
                "cluster that it starts. It exits with 1 unless every line succeeds.",
     .examples = {{"On this machine's CPUs", "weft run commands.txt"},
                  {"See what is left to do", "weft run commands.txt --checkpoint done.db --dry-run"},
                  {"At most two at a time", "weft run commands.txt --resources licence=2"},
                  {"In a batch job, doing only what earlier jobs left",
                   "srun weft run commands.txt --cpus 4 --retries 1 --checkpoint done.db"},
                  {"On jobs that come and go", "weft slurm --cores 64 --adapt 0:10 -- weft run commands.txt"}},
     .run = run_file}};

}  // namespace
}  // namespace weft::detail::cli
