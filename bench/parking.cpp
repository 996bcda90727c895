// Compares the two ways to keep threads few when `size` tasks wait for one slow future: weft's, which is not to start
// them, and giving each a fiber that parks without a thread. A fiber gets what the manual promises a task: 8 MiB of
// stack, and a guard page that turns an overflow into a crash.

#include <sys/mman.h>
#include <ucontext.h>

#include <numeric>
#include <thread>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr std::size_t stack_bytes = std::size_t{8} << 20;
constexpr std::size_t guard_bytes = std::size_t{64} << 10;
constexpr double slow_seconds = 1;

long wait_for(const weft::Future<long>& slow) { return slow.get(); }
WEFT_TASK(wait_for);

long many_waiters(long count) {
  const weft::Client client = weft::get_client();
  const weft::Future<long> slow = client.submit([] {
    const weft::Seceded aside;
    std::this_thread::sleep_for(std::chrono::duration<double>{slow_seconds});
    return 1L;
  });
  std::vector<weft::Future<long>> waiters(count);
  for (weft::Future<long>& waiter : waiters) waiter = client.submit(wait_for, slow);
  const std::vector<long> ones = client.gather(waiters);
  return std::accumulate(ones.begin(), ones.end(), 0L);
}
WEFT_TASK(many_waiters);

ucontext_t main_context;
ucontext_t* running = nullptr;

void park_once() { ::swapcontext(running, &main_context); }

// Returns false if the system refuses the stack.
bool start_fiber(ucontext_t& fiber) {
  void* stack = ::mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return false;
  if (::mprotect(stack, guard_bytes, PROT_NONE) != 0) {
    ::munmap(stack, guard_bytes + stack_bytes);
    return false;
  }
  ::madvise(stack, guard_bytes + stack_bytes, MADV_NOHUGEPAGE);
  ::getcontext(&fiber);
  fiber.uc_stack = {stack, 0, guard_bytes + stack_bytes};
  fiber.uc_link = &main_context;
  ::makecontext(&fiber, park_once, 0);
  ::swapcontext(&main_context, running = &fiber);
  return true;
}

nlohmann::ordered_json measure_fibers(long wanted) {
  std::vector<ucontext_t> fibers(wanted);
  const double start = now();
  const auto refused = std::ranges::find_if_not(fibers, start_fiber);
  const auto count = static_cast<double>(refused - fibers.begin());
  for (ucontext_t& fiber : std::ranges::subrange{fibers.begin(), refused}) {
    ::swapcontext(&main_context, &fiber);
    ::munmap(fiber.uc_stack.ss_sp, fiber.uc_stack.ss_size);
  }
  return {{"fibers_parked", count}, {"us_per_fiber", (now() - start) * 1e6 / count}};
}

Result parking(const Run& run) {
  const double start = now();
  const bool correct = run.client.submit(many_waiters, run.size).get() == run.size;
  const double seconds = now() - start - slow_seconds;
  run.monitor.stop();
  return {run.size,  seconds, seconds * 1e6 / static_cast<double>(run.size),
          "us/task", correct, measure_fibers(run.size)};
}

const Registration registration{{"parking", 200'000, parking}};

}  // namespace
}  // namespace bench
