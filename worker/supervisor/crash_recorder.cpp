#include "worker/supervisor/crash_recorder.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace weft::detail {
namespace {

constexpr std::size_t signal_stack_size = std::size_t{128} << 10;
constexpr unsigned seconds_to_die = 3;

Board* the_board = nullptr;
pid_t the_worker = 0;
[[gnu::tls_model("initial-exec")]] thread_local const Board::Slot* own_slot = nullptr;

[[gnu::noinline]] void write_backtrace(Board& board, int skipped) {
  std::array<void*, 48> frames{};
  const int count = ::backtrace(frames.data(), frames.size());
  for (int i = skipped; i < count; ++i) {
    Dl_info info{};
    link_map* module = nullptr;
    if (::dladdr1(frames[i], &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) continue;
    // All but the first are return addresses, which lie just after the call.
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(frames[i]) - module->l_addr - (i > skipped ? 1 : 0);
    std::array<char, 16> hex{};
    const char* end = std::to_chars(hex.begin(), hex.end(), offset, 16).ptr;
    for (const std::string_view part : {std::string_view{module->l_name},
                                        {"\t"},
                                        {hex.data(), end},
                                        {"\t"},
                                        {info.dli_sname != nullptr ? info.dli_sname : ""},
                                        {"\n"}}) {
      board.backtrace.append(part);
    }
  }
}

// False in a process that a task forked, which shares the board but is not the worker.
bool claim_death() {
  if (::getpid() != the_worker) return false;
  while (the_board->death_claimed.exchange(1) != 0) ::pause();
  if (own_slot != nullptr) {
    the_board->culprit.path = own_slot->path.load();
    the_board->culprit.position = own_slot->position.load();
  }
  // What follows takes locks that the dying code may hold.
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(seconds_to_die);
  return true;
}

void on_fatal_signal(int signal, siginfo_t* info, void*) {
  if (claim_death()) {
    if (info->si_code <= 0 && info->si_pid != the_worker) the_board->signal_came_from_outside = 1;
    write_backtrace(*the_board, 3);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Static destructors must not run while other tasks do.
void on_exit_call(int status, void*) {
  if (!claim_death()) return;
  write_backtrace(*the_board, 2);
  std::fflush(nullptr);
  ::_exit(status);
}

}  // namespace

void record_crashes(Board& board) {
  the_board = &board;
  the_worker = ::getpid();
  void* frame = nullptr;
  ::backtrace(&frame, 1);  // The first call loads the unwinder, which a signal handler must not do.

  struct sigaction action {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS})
    ::sigaction(signal, &action, nullptr);
  ::on_exit(on_exit_call, nullptr);
}

CrashScope::CrashScope(const Board::Slot& slot) {
  own_slot = &slot;
  stack_t stack{};
  ::sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) == 0) return;    // A sanitizer has made one.
  signal_stack_.reset(new char[signal_stack_size]);  // NOLINT(modernize-make-unique): that would touch every page.
  stack = {signal_stack_.get(), 0, signal_stack_size};
  ::sigaltstack(&stack, nullptr);
}

CrashScope::~CrashScope() {
  own_slot = nullptr;
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (signal_stack_) ::sigaltstack(&none, nullptr);
}

}  // namespace weft::detail
