#include "worker/runtime/signal_defaults.hpp"

#include <pthread.h>

#include <array>
#include <csignal>

namespace weft::detail::worker {
namespace {

using Actions = std::array<struct sigaction, NSIG>;

Actions programs_actions;
Actions workers_actions;
sigset_t programs_mask;
thread_local sigset_t mask_before_fork;

void read_actions(Actions& actions) {
  for (int signal = 1; signal < NSIG; ++signal) ::sigaction(signal, nullptr, &actions[signal]);
}

// The parent may signal its child before the child has restored the program's handlers, so signals stay pending until
// then.
void block_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &mask_before_fork);
}

void unblock_signals() { pthread_sigmask(SIG_SETMASK, &mask_before_fork, nullptr); }

// A handler that a task has installed in the meantime is the program's own, and stays.
void restore_handlers() {
  for (int signal = 1; signal < NSIG; ++signal) {
    const auto workers = workers_actions[signal].sa_handler;
    if (workers == programs_actions[signal].sa_handler) continue;
    struct sigaction current {};
    ::sigaction(signal, nullptr, &current);
    if (current.sa_handler == workers) ::sigaction(signal, &programs_actions[signal], nullptr);
  }
  unblock_signals();
}

}  // namespace

void install_handlers_for_this_process(const std::function<void()>& install) {
  remember_signal_mask();
  read_actions(programs_actions);
  install();
  read_actions(workers_actions);
  ::pthread_atfork(block_signals, unblock_signals, restore_handlers);
}

void remember_signal_mask() { pthread_sigmask(SIG_SETMASK, nullptr, &programs_mask); }

void restore_signal_mask() { pthread_sigmask(SIG_SETMASK, &programs_mask, nullptr); }

}  // namespace weft::detail::worker
