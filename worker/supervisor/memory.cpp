// The part of Supervisor that enforces the memory limit, and clears away what killed workers have spilled.

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <set>

#include "common/base/units.hpp"
#include "common/memory/pages.hpp"
#include "worker/exec/subreaper_protocol.hpp"
#include "worker/exec/process_tree.hpp"
#include "worker/spill/folder.hpp"
#include "worker/supervisor/supervisor.hpp"

namespace weft::detail::supervisor {

namespace {

struct Commands {
  std::uint64_t bytes = 0;
  std::uint64_t heaviest_bytes = 0;
  pid_t keeper_of_heaviest = 0;
};

// The board may still count one that has just been killed, so they are weighed afresh before another is.
Commands weigh_commands(pid_t worker) {
  Commands commands;
  std::set<pid_t> counted;  // A command may be a weft program, with keepers of its own.
  for (const pid_t pid : exec::descendants_of(worker)) {
    if (counted.contains(pid) || exec::name_of(pid) != exec::keeper_name) continue;
    const std::vector<pid_t> family = exec::descendants_of(pid);
    counted.insert(family.begin(), family.end());
    const std::uint64_t bytes = exec::memory_of(family);
    commands.bytes += bytes;
    if (bytes > commands.heaviest_bytes) commands = {commands.bytes, bytes, pid};
  }
  return commands;
}

}  // namespace

void Supervisor::check_memory(const Seat& seat) {
  const ControlBlock& block = seat.process->block();
  const std::uint64_t limit = seat.plan.capacity.memory;
  const std::uint64_t own = resident_bytes(seat.process->pid());
  const std::uint64_t stuck = own - std::min<std::uint64_t>(own, block.spillable_bytes);
  if (stuck + block.command_bytes <= limit) return;
  const auto [commands, heaviest_bytes, keeper] = weigh_commands(seat.process->pid());
  if (stuck + commands <= limit) return;
  // Killing the worker would cost every other command its work. But small ones are not to blame.
  if (stuck <= limit && commands > limit / 4) {
    ::sigqueue(keeper, exec::out_of_memory_signal,
               {.sival_int = static_cast<int>(std::min<std::uint64_t>(heaviest_bytes >> 10, INT_MAX))});
    return;
  }
  const std::uint64_t used = own + commands;
  seat.process->kill(
      WorkerExit::Cause::memory,
      fmt::format("was killed as a last resort for using {} of memory{} that it could not spill, past its limit of {} "
                  "(--memory-limit)",
                  format_bytes(used),
                  commands == 0 ? "" : fmt::format(" ({} in programs that its tasks ran)", format_bytes(commands)),
                  format_bytes(limit)));
}

void Supervisor::note_spills(const Seat& seat) {
  if (!seat.process) return;
  const ControlBlock& block = seat.process->block();
  if (block.has_spilled != 0 && !block.spill_place.view().empty()) spill_places_.emplace(block.spill_place.view());
}

// A worker sweeps up after the one before it, which leaves the last.
void Supervisor::sweep_spills() {
  for (const Seat& seat : seats_) note_spills(seat);
  seats_.clear();
  for (const std::string& place : spill_places_) sweep_spill_folders(place);
}

}  // namespace weft::detail::supervisor
