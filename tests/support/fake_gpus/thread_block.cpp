#include "tests/support/fake_gpus/thread_block.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <mutex>
#include <utility>
#include <vector>

#include "tests/support/fake_gpus/memory.hpp"

// cuda_on_host.h declares these variables for the kernels, as threadIdx and blockIdx.
extern "C" {
struct FakeIndex {
  unsigned x;
};
FakeIndex fake_thread_index, fake_block_index;
}

namespace fake {
namespace {

constexpr unsigned max_threads = 1024;
constexpr std::size_t stack_bytes = 64 << 10;

struct Thread {
  std::jmp_buf resume;
  bool is_made = false;
  bool has_returned = false;
  unsigned shuffles = 0;
  /// The values of the last two shuffles. Two are kept, since a neighbour may be one shuffle ahead.
  std::array<unsigned long long, 2> offered{};
};

// The state of the running grid. swapcontext makes a system call each time, so a ucontext only starts each coroutine,
// and longjmp switches between them afterwards.
struct Grid {
  std::mutex mutex;
  std::vector<Thread> threads = std::vector<Thread>(max_threads);
  char* stacks = new char[max_threads * stack_bytes];
  std::jmp_buf scheduler;
  const std::function<void()>* kernel = nullptr;
  std::span<const char> own_memory;
  std::array<std::span<const char>, 8> recent_regions;
  unsigned next_recent = 0;
  bool has_failed = false;
};

Grid* const grid = new Grid;

Thread& own_thread() { return grid->threads[fake_thread_index.x]; }

void yield() {
  if (_setjmp(own_thread().resume) == 0) _longjmp(grid->scheduler, 1);
}

void thread_main() {
  for (;; yield()) {
    (*grid->kernel)();
    own_thread().has_returned = true;
  }
}

/// Runs a thread until it yields.
void resume(unsigned number) {
  fake_thread_index.x = number;
  if (_setjmp(grid->scheduler) != 0) return;
  if (std::exchange(own_thread().is_made, true)) _longjmp(own_thread().resume, 1);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = grid->stacks + fake_thread_index.x * stack_bytes, .ss_flags = 0, .ss_size = stack_bytes};
  makecontext(&start, thread_main, 0);
  setcontext(&start);
}

bool run_block(unsigned count) {
  const std::span threads{grid->threads.data(), count};
  for (Thread& thread : threads) thread.has_returned = false;
  while (true) {
    for (unsigned number = 0; number < count; ++number) {
      resume(number);
      if (grid->has_failed) return false;
    }
    const auto returned = std::ranges::count(threads, true, &Thread::has_returned);
    if (returned == count) return true;
    if (returned == 0) continue;
    std::fprintf(stderr, "with-fake-gpus: some threads of block %u never reach a barrier\n", fake_block_index.x);
    return false;
  }
}

void check_access(const char* start, std::size_t bytes) {
  const auto holds = [&](std::span<const char> region) {
    return start >= region.data() && start + bytes <= region.data() + region.size();
  };
  const auto is = [&](const FakeIndex& index) { return start == reinterpret_cast<const char*>(&index); };
  if (holds({grid->stacks + fake_thread_index.x * stack_bytes, stack_bytes}) || holds(grid->own_memory) ||
      is(fake_thread_index) || is(fake_block_index) || std::ranges::any_of(grid->recent_regions, holds))
    return;
  auto& recent = grid->recent_regions[grid->next_recent++ % grid->recent_regions.size()];
  recent = device_region_of(start);
  if (holds(recent)) return;
  std::fprintf(stderr, "with-fake-gpus: thread %u of block %u touched %zu bytes that are not the device's\n",
               fake_thread_index.x, fake_block_index.x, bytes);
  grid->has_failed = true;
  yield();
}

}  // namespace

bool run_grid(std::uint64_t blocks, unsigned block_threads, const std::function<void()>& kernel,
              std::span<const char> own_memory) {
  const std::lock_guard lock{grid->mutex};
  grid->kernel = &kernel;
  grid->own_memory = own_memory;
  grid->recent_regions = {};
  for (Thread& thread : grid->threads) thread.shuffles = 0;
  for (fake_block_index.x = 0; fake_block_index.x < blocks; ++fake_block_index.x) {
    if (run_block(block_threads)) continue;
    grid->threads.assign(max_threads, {});  // Discard the coroutines, which stopped in the middle of the kernel.
    grid->has_failed = false;
    return false;
  }
  return true;
}

}  // namespace fake

extern "C" {

void fake_barrier() { fake::yield(); }

unsigned long long fake_shuffle_xor(unsigned long long value, int lane_mask) {
  const unsigned turn = fake::own_thread().shuffles++ % 2;
  fake::own_thread().offered[turn] = value;
  fake::yield();
  return fake::grid->threads[fake_thread_index.x ^ lane_mask].offered[turn];
}

// With -fsanitize=kernel-address, compiled code calls these functions before each access. The compiler dictates their
// names.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define CHECKED_ACCESS(kind, bytes) \
  void __asan_##kind##bytes##_noabort(const char* start) { fake::check_access(start, bytes); }
#define CHECKED_ACCESSES(kind)                                                                   \
  CHECKED_ACCESS(kind, 1)                                                                        \
  CHECKED_ACCESS(kind, 2)                                                                        \
  CHECKED_ACCESS(kind, 4)                                                                        \
  CHECKED_ACCESS(kind, 8)                                                                        \
  CHECKED_ACCESS(kind, 16) void __asan_##kind##N_noabort(const char* start, std::size_t bytes) { \
    fake::check_access(start, bytes);                                                            \
  }
CHECKED_ACCESSES(load)
CHECKED_ACCESSES(store)
void __asan_handle_no_return() {}
// NOLINTEND(bugprone-reserved-identifier)

}  // extern "C"
