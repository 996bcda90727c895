#include "worker/supervisor/crash_recorder.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "worker/supervisor/sanitizer_runtime.hpp"

namespace weft::detail::supervisor {
namespace {

constexpr std::size_t signal_stack_size = std::size_t{128} << 10;
constexpr unsigned crash_timeout_seconds = 3;

ControlBlock* the_block = nullptr;
pid_t the_worker = 0;
[[gnu::tls_model("initial-exec")]] thread_local const ControlBlock::RunningTask* own_task = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local bool has_claimed_crash = false;

void append_address(ControlBlock& block, std::uintptr_t address) {
  std::array<char, 16> hex{};
  block.backtrace.append({hex.data(), std::to_chars(hex.begin(), hex.end(), address, 16).ptr});
  block.backtrace.append(" ");
}

// Leaves out its own frame and its caller's. In a signal handler, it also leaves out the frame that returns from that.
[[gnu::noinline]] void write_backtrace(ControlBlock& block, bool in_signal_handler) {
  std::array<void*, 48> frames{};
  const int count = ::backtrace(frames.data(), frames.size());
  int first = 0;
  // A sanitizer that intercepts `backtrace` adds a frame, so the caller's is found by its address.
  while (first < count && frames[first] != __builtin_return_address(0)) ++first;
  first += in_signal_handler ? 2 : 1;
  for (int i = first; i < count; ++i) {
    Dl_info info{};
    link_map* module = nullptr;
    if (::dladdr1(frames[i], &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) continue;
    append_address(block, reinterpret_cast<std::uintptr_t>(info.dli_fbase));
    // A return address lies just after its call, which may be the last instruction of a line or a function.
    append_address(block, reinterpret_cast<std::uintptr_t>(frames[i]) - (in_signal_handler && i == first ? 0 : 1));
    block.backtrace.append(module->l_name);
    block.backtrace.append("\n");
  }
}

// Records the calling thread's task as the one that crashed. Any thread that crashes later blocks here. Returns false
// in a process that a task forked, which shares the control block but is not the worker, and for the second time on
// one thread, as when a sanitizer aborts.
bool claim_crash() {
  if (::getpid() != the_worker || std::exchange(has_claimed_crash, true)) return false;
  while (the_block->crash_claimed.exchange(1) != 0) ::pause();
  if (own_task != nullptr) {
    the_block->crashed_task.path = own_task->path.load();
    the_block->crashed_task.position = own_task->position.load();
  }
  // Writing the backtrace takes locks that the crashed code may hold, so an alarm ends the process if it hangs.
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(crash_timeout_seconds);
  return true;
}

void on_fatal_signal(int signal, siginfo_t* info, void*) {
  if (claim_crash()) {
    if (info->si_code <= 0 && info->si_pid != the_worker) the_block->signal_came_from_outside = 1;
    write_backtrace(*the_block, true);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Handles a call of exit(). It skips static destructors, which must not run while other tasks do.
void on_exit_call(int status, void*) {
  if (!claim_crash()) return;
  write_backtrace(*the_block, false);
  std::fflush(nullptr);
  ::_exit(status);
}

// A sanitizer calls this after its report, on the thread that has the fault, and then exits.
void on_sanitizer_death() {
  if (!claim_crash()) return;
  the_block->stopped_by_sanitizer = 1;
  the_block->sanitizer_log.append(sanitizer_log_path());
  write_backtrace(*the_block, false);
  asm volatile("");  // Without this, the call could become a jump, and this function would have no frame.
}

}  // namespace

void record_crashes(ControlBlock& block) {
  the_block = &block;
  the_worker = ::getpid();
  void* frame = nullptr;
  ::backtrace(&frame, 1);  // The first call loads the unwinder, which a signal handler must not do.

  struct sigaction action {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS}) {
    // A sanitizer's report of the signal says more than a backtrace.
    if (!sanitizer_handles(signal)) ::sigaction(signal, &action, nullptr);
  }
  call_when_sanitizer_exits(on_sanitizer_death);
  ::on_exit(on_exit_call, nullptr);
}

CrashScope::CrashScope(const ControlBlock::RunningTask& task) {
  own_task = &task;
  stack_t stack{};
  ::sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) == 0) return;    // A sanitizer has already installed a signal stack.
  signal_stack_.reset(new char[signal_stack_size]);  // NOLINT(modernize-make-unique): that would touch every page.
  stack = {signal_stack_.get(), 0, signal_stack_size};
  ::sigaltstack(&stack, nullptr);
}

CrashScope::~CrashScope() {
  own_task = nullptr;
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (signal_stack_) ::sigaltstack(&none, nullptr);
}

}  // namespace weft::detail::supervisor
