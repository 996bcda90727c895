#include "launch/last_rites.hpp"

#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <set>

#include "common/os/process.hpp"

namespace weft::detail {
namespace {

constexpr std::array requests{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE};
constexpr std::array faults{SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
// The dying thread may hold a lock that the actions need.
constexpr int max_milliseconds = 3000;

struct Chapel {
  Chapel() { ::sem_init(&summons, 0, 0); }

  std::mutex mutex;
  std::set<const std::function<void()>*> actions;
  sem_t summons{};
  std::atomic<bool> done{false};
  std::atomic<pid_t> owner{0};  // The process that has the thread, which a forked child does not.
};

Chapel& the_chapel() {
  static auto* const chapel = new Chapel;  // A signal may come while the process exits.
  return *chapel;
}

void perform(Chapel& chapel) {
  while (::sem_wait(&chapel.summons) != 0) continue;
  chapel.mutex.lock();  // For good, so that the program cannot end in order meanwhile and hide the signal.
  for (const std::function<void()>* action : chapel.actions) (*action)();
  chapel.done = true;
}

bool has_handler(int signal, sighandler_t handler) {
  struct sigaction now {};
  return ::sigaction(signal, nullptr, &now) == 0 && now.sa_handler == handler;
}

void on_signal(int signal) {
  // A later handler that calls the one before it does not expect that to kill.
  if (!has_handler(signal, on_signal) && std::ranges::count(faults, signal) == 0) return;
  if (Chapel& chapel = the_chapel(); chapel.owner == ::getpid()) {
    ::sem_post(&chapel.summons);
    for (int waited = 0; waited < max_milliseconds && !chapel.done; ++waited) ::poll(nullptr, 0, 1);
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
  std::ranges::for_each(requests, replace);
  std::ranges::for_each(faults, replace);
}

}  // namespace

LastRites::LastRites(std::function<void()> action) : action_{std::move(action)} {
  Chapel& chapel = the_chapel();
  const std::lock_guard lock{chapel.mutex};
  if (chapel.owner.exchange(::getpid()) != ::getpid()) {
    chapel.actions.clear();
    start_thread_without_signals("weft-last-rites", [&chapel] { perform(chapel); }).detach();
  }
  chapel.actions.insert(&action_);
  replace_handlers(SIG_DFL, on_signal);
}

LastRites::~LastRites() {
  Chapel& chapel = the_chapel();
  const std::lock_guard lock{chapel.mutex};
  chapel.actions.erase(&action_);
  if (chapel.actions.empty()) replace_handlers(on_signal, SIG_DFL);
}

}  // namespace weft::detail
