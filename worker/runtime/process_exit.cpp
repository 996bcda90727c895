#include "worker/runtime/process_exit.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <iostream>

namespace weft::detail::worker {
namespace {

std::atomic<spill::SpillStore*> the_store{nullptr};

// Safe in a signal handler.
void remove_spill_files() {
  if (spill::SpillStore* store = the_store.load()) store->remove_files();
}

}  // namespace

void exit_worker(supervisor::ControlBlock& control_block, supervisor::ControlBlock::Phase phase,
                 const std::string& reason) {
  control_block.exit_reason.append(reason);
  control_block.phase = phase;
  // The alarm ends the process if a task holds the lock of a stream. The supervisor removes any files that are left.
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(1);
  std::cout.flush();
  std::fflush(nullptr);
  remove_spill_files();
  ::_exit(phase == supervisor::ControlBlock::Phase::finished ? 0 : 1);
}

void exit_with_supervisor() {
  const int signal = SIGRTMAX - 4;
  std::signal(signal, [](int) {
    std::signal(SIGALRM, [](int) { ::kill(0, SIGKILL); });
    ::alarm(5);  // Removing the files may hang on a bad disk.
    remove_spill_files();
    ::kill(0, SIGKILL);
  });
  ::prctl(PR_SET_PDEATHSIG, signal);
}

void remove_files_at_exit(spill::SpillStore& store) { the_store = &store; }

}  // namespace weft::detail::worker
