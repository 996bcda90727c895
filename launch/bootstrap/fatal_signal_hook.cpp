#include "launch/bootstrap/fatal_signal_hook.hpp"

#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <set>

#include "common/base/never_destroyed.hpp"
#include "common/os/process.hpp"

namespace weft::detail::launch {
namespace {

constexpr std::array termination_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE};
constexpr std::array fault_signals{SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
// The wait for the actions is limited, since the thread that got the signal may hold a lock that they need.
constexpr int max_wait_ms = 5000;

/// The process's hooks, and the means by which the signal handler wakes the thread that runs them.
struct HookRegistry {
  HookRegistry() { ::sem_init(&signalled, 0, 0); }

  std::mutex mutex;
  std::set<const std::function<void()>*> actions;
  sem_t signalled{};
  std::atomic<bool> done{false};
  std::atomic<int> first_signal{0};
  std::atomic<ThreadGroup> crashed_group{ThreadGroup::none};
  // The process in which that thread runs. A forked child does not inherit the thread.
  std::atomic<pid_t> owner{0};
};

HookRegistry& hook_registry() { return never_destroyed<HookRegistry>(); }

void run_actions_on_signal(HookRegistry& registry) {
  while (::sem_wait(&registry.signalled) != 0) continue;
  // Never unlocked, so that the program cannot exit normally meanwhile and hide the signal.
  registry.mutex.lock();
  for (const std::function<void()>* action : registry.actions) (*action)();
  registry.done = true;
}

bool has_handler(int signal, sighandler_t handler) {
  struct sigaction now {};
  return ::sigaction(signal, nullptr, &now) == 0 && now.sa_handler == handler;
}

void on_signal(int signal) {
  // The program has installed its own handler, which chains to this one and does not expect it to kill the process.
  if (!has_handler(signal, on_signal) && std::ranges::count(fault_signals, signal) == 0) return;
  if (HookRegistry& registry = hook_registry(); registry.owner == ::getpid()) {
    if (std::ranges::count(fault_signals, signal) != 0) registry.crashed_group = own_thread_group();
    int none = 0;
    registry.first_signal.compare_exchange_strong(none, signal);
    ::sem_post(&registry.signalled);
    for (int waited = 0; waited < max_wait_ms && !registry.done; ++waited) ::poll(nullptr, 0, 1);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void replace_handlers(sighandler_t from, sighandler_t to) {
  const auto replace = [&](int signal) {
    struct sigaction action {};
    action.sa_handler = to;
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    if (has_handler(signal, from)) ::sigaction(signal, &action, nullptr);
  };
  std::ranges::for_each(termination_signals, replace);
  std::ranges::for_each(fault_signals, replace);
}

}  // namespace

FatalSignalHook::FatalSignalHook(std::function<void()> action) : action_{std::move(action)} {
  HookRegistry& registry = hook_registry();
  const std::lock_guard lock{registry.mutex};
  if (registry.owner.exchange(::getpid()) != ::getpid()) {
    registry.actions.clear();
    start_thread_without_signals("weft-on-signal", [&registry] { run_actions_on_signal(registry); }).detach();
  }
  registry.actions.insert(&action_);
  replace_handlers(SIG_DFL, on_signal);
}

int FatalSignalHook::signal() { return hook_registry().first_signal; }

ThreadGroup FatalSignalHook::crashed_group() { return hook_registry().crashed_group; }

FatalSignalHook::~FatalSignalHook() {
  HookRegistry& registry = hook_registry();
  const std::lock_guard lock{registry.mutex};
  registry.actions.erase(&action_);
  if (registry.actions.empty()) replace_handlers(on_signal, SIG_DFL);
}

}  // namespace weft::detail::launch
