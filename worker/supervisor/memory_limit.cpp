#include "worker/supervisor/memory_limit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <set>
#include <vector>

#include "common/base/units.hpp"
#include "common/memory/pages.hpp"
#include "worker/exec/process_tree.hpp"
#include "worker/exec/subreaper_protocol.hpp"
#include "worker/supervisor/worker_process.hpp"

namespace weft::detail::supervisor {
namespace {

/// The memory of the commands that a worker's tasks run with weft::exec.
struct CommandMemory {
  std::uint64_t total_bytes = 0;
  std::uint64_t largest_bytes = 0;
  pid_t subreaper_of_largest = 0;
};

CommandMemory measure_commands(pid_t worker) {
  CommandMemory commands;
  std::set<pid_t> counted;  // A command may be a weft program, with subreapers of its own.
  for (const pid_t pid : exec::descendants_of(worker)) {
    if (counted.contains(pid) || exec::name_of(pid) != exec::subreaper_name) continue;
    const std::vector<pid_t> tree = exec::descendants_of(pid);
    counted.insert(tree.begin(), tree.end());
    const std::uint64_t bytes = exec::memory_of(tree);
    commands.total_bytes += bytes;
    if (bytes > commands.largest_bytes) commands = {commands.total_bytes, bytes, pid};
  }
  return commands;
}

}  // namespace

MemoryAction choose_memory_action(std::uint64_t unspillable, std::uint64_t commands, std::uint64_t limit) {
  if (unspillable + commands <= limit) return MemoryAction::none;
  // Killing the worker would lose the work of all its commands. But commands that use little are not the cause.
  return unspillable <= limit && commands > limit / 4 ? MemoryAction::kill_largest_command : MemoryAction::kill_worker;
}

void enforce_memory_limit(WorkerProcess& process, std::uint64_t limit) {
  const ControlBlock& block = process.control_block();
  const std::uint64_t resident = resident_bytes(process.pid());
  const std::uint64_t unspillable = resident - std::min<std::uint64_t>(resident, block.spillable_bytes);
  if (choose_memory_action(unspillable, block.command_bytes, limit) == MemoryAction::none) return;

  // The control block may still count a command that has just been killed, so measure again before killing another.
  const CommandMemory commands = measure_commands(process.pid());
  const std::uint64_t in_commands = commands.total_bytes;
  switch (choose_memory_action(unspillable, in_commands, limit)) {
    case MemoryAction::none:
      break;
    case MemoryAction::kill_largest_command:
      ::sigqueue(commands.subreaper_of_largest, exec::out_of_memory_signal,
                 {.sival_int = static_cast<int>(std::min<std::uint64_t>(commands.largest_bytes >> 10, INT_MAX))});
      break;
    case MemoryAction::kill_worker:
      process.kill(
          WorkerExit::Cause::memory,
          fmt::format(
              "was killed as a last resort for using {} of memory{} that it could not spill, past its limit of "
              "{} (--memory-limit)",
              format_bytes(resident + in_commands),
              in_commands == 0 ? "" : fmt::format(" ({} in programs that its tasks ran)", format_bytes(in_commands)),
              format_bytes(limit)));
      break;
  }
}

}  // namespace weft::detail::supervisor
