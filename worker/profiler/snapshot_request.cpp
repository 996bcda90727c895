#include "worker/profiler/snapshot_request.hpp"

#include <sys/syscall.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <thread>

// The C library's other name for `sigaction`, which sanitizers do not intercept. TSan would put the handler off until
// the thread's next library call, when its stack is another.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);  // NOLINT(bugprone-reserved-identifier)

namespace weft::detail::profiler {

/// Where one thread writes its snapshot. A signal may come after its request has ended, so slots are never freed.
struct SnapshotRequest::Slot {
  static constexpr pid_t unused = 0;
  static constexpr pid_t writing = -1;
  static constexpr pid_t written = -2;

  std::atomic<pid_t> state{unused};  ///< One of those, or the thread that is asked.
  const OwnMemory* memory = nullptr;
  ThreadSnapshot snapshot;
};

namespace {

using Slot = SnapshotRequest::Slot;

// All the workers of a process share the slots. The mutex is for taking one.
std::mutex slots_mutex;
std::array<std::atomic<Slot*>, 256> slots{};

void save_registers(const mcontext_t& context, ThreadSnapshot& snapshot) {
#if defined(__x86_64__)
  static constexpr std::array dwarf_order{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                          REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                          REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (std::size_t i = 0; i < dwarf_order.size(); ++i) snapshot.registers[i] = context.gregs[dwarf_order[i]];
  snapshot.register_count = dwarf_order.size();
  snapshot.program_counter = context.gregs[REG_RIP];
  snapshot.stack_pointer = context.gregs[REG_RSP];
#elif defined(__aarch64__)
  for (std::size_t i = 0; i < 31; ++i) snapshot.registers[i] = context.regs[i];
  snapshot.registers[31] = snapshot.stack_pointer = context.sp;
  snapshot.register_count = 32;
  snapshot.program_counter = context.pc;
#else
  static_cast<void>(context);
  snapshot.program_counter = 0;
#endif
}

void on_signal(int, siginfo_t* info, void* context) {
  const auto index = static_cast<std::size_t>(info->si_value.sival_int);
  Slot* slot = info->si_code == SI_TIMER && index < slots.size() ? slots[index].load() : nullptr;
  pid_t asked = own_thread_id();
  if (slot == nullptr || !slot->state.compare_exchange_strong(asked, Slot::writing)) return;
  const int saved_errno = errno;
  save_registers(static_cast<const ucontext_t*>(context)->uc_mcontext, slot->snapshot);
  slot->snapshot.copy_stack(*slot->memory);
  slot->snapshot.activity = RegisteredThread::own_activity();
  errno = saved_errno;
  slot->state = Slot::written;
}

int change_handler(const struct sigaction* wanted, struct sigaction* current) {
#if defined(__SANITIZE_THREAD__)
  return ::sigaction(SnapshotRequest::signal, wanted, current);  // An instrumented handler must wait its turn.
#else
  return __sigaction(SnapshotRequest::signal, wanted, current);
#endif
}

// The kernel's encoding of a thread's CPU clocks. The C library has a function only for the first kind, and only for a
// thread that is sure not to have ended.
clockid_t clock_of(pid_t thread, SnapshotRequest::Clock clock) {
  constexpr unsigned per_thread = 4;
  const unsigned kind = clock == SnapshotRequest::Clock::all_cpu_time ? 2 : 1;
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | per_thread | kind);
}

}  // namespace

// Since these releases, the kernel handles CPU timers on the way back to user code, and not in the timer interrupt.
SnapshotRequest::Clock SnapshotRequest::best_clock() {
  utsname system{};
  ::uname(&system);
  const std::string_view machine = system.machine;
  const char* since = machine == "x86_64" ? "5.10" : machine == "aarch64" ? "5.16" : nullptr;
  return since != nullptr && ::strverscmp(system.release, since) >= 0 ? Clock::all_cpu_time : Clock::user_time;
}

bool SnapshotRequest::install_handler() {
  struct sigaction action {};
  change_handler(nullptr, &action);
  if (action.sa_sigaction == on_signal) return true;
  if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) return false;
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  return change_handler(&action, nullptr) == 0;
}

std::unique_ptr<SnapshotRequest> SnapshotRequest::start(pid_t thread, Clock clock, const OwnMemory& memory) {
  // A thread that blocks the signal might take it with `sigwait`.
  if (blocks_signal(thread, signal)) return nullptr;
  const std::lock_guard lock{slots_mutex};
  std::size_t index = 0;
  while (index < slots.size() && slots[index] != nullptr && slots[index].load()->state != Slot::unused) ++index;
  if (index == slots.size()) return nullptr;
  if (slots[index] == nullptr) slots[index] = new Slot;
  Slot& slot = *slots[index];
  std::unique_ptr<SnapshotRequest> request{new SnapshotRequest{slot}};
  slot.memory = &memory;
  slot.state = thread;

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event.sigev_value.sival_int = static_cast<int>(index);
  event._sigev_un._tid = thread;
  // The timer expires at the next tick that finds the thread running.
  const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = 1}};
  int timer = -1;
  if (::syscall(SYS_timer_create, clock_of(thread, clock), &event, &timer) != 0) return nullptr;
  request->timer_ = timer;
  return ::syscall(SYS_timer_settime, timer, 0, &once, nullptr) == 0 ? std::move(request) : nullptr;
}

SnapshotRequest::~SnapshotRequest() {
  if (timer_ >= 0) ::syscall(SYS_timer_delete, timer_);
  for (pid_t state = slot_.state; state == Slot::writing || !slot_.state.compare_exchange_strong(state, Slot::unused);
       state = slot_.state)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

const ThreadSnapshot* SnapshotRequest::result() const {
  return slot_.state == Slot::written ? &slot_.snapshot : nullptr;
}

}  // namespace weft::detail::profiler
