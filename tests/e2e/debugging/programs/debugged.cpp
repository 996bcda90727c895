// A program to run with WEFT_IN_PROCESS, in a debugger or without. Its argument chooses what it does.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

#include <weft/weft.hpp>

using namespace std::chrono_literals;

long marked_leaf(long value) { return value; }

long walk(long lo, long hi) {
  if (hi - lo == 1) return lo == 7 ? marked_leaf(lo) : lo;
  const weft::Client client = weft::get_client();
  const long mid = (lo + hi) / 2;
  const std::vector<long> sums = client.gather({client.submit(walk, lo, mid), client.submit(walk, mid, hi)});
  return sums[0] + sums[1];
}
WEFT_TASK(walk);

// A debugger is to slow this down: in steps, or with a condition on `counted_step`.
void counted_step(long /*step*/) {}

long count_steps(long steps) {
  for (long step = 0; step < steps; ++step) {
    counted_step(step);
  }
  return steps;
}
WEFT_TASK(count_steps);

void wait_for_stop() {
  while (!weft::this_task::stop_requested()) std::this_thread::sleep_for(1ms);
}
WEFT_TASK(wait_for_stop);

// NOLINTNEXTLINE(performance-no-int-to-ptr): the address is meant to be invalid.
int read_through(long address) { return *reinterpret_cast<volatile int*>(address); }
WEFT_TASK(read_through);

void throw_error() { throw std::runtime_error{"on purpose"}; }
WEFT_TASK(throw_error);

void call_exit() { std::exit(0); }
WEFT_TASK(call_exit);

struct Static {
  ~Static() { std::puts("destroyed"); }
} a_static;

std::atomic<bool> has_started{false};

void run_on(bool heeds_stop) {
  has_started = true;
  while (!heeds_stop || !weft::this_task::stop_requested()) std::this_thread::sleep_for(1ms);
  std::puts("stopped");
}
WEFT_TASK(run_on);

int main(int argc, char** argv) {
  const weft::Client client = weft::init(argc, argv, {.worker_ttl = 100ms, .no_workers_timeout = 100ms, .nworkers = 2});
  const std::string mode = argc > 1 ? argv[1] : "";
  const weft::Client limited = client.with({.timeout = 500ms});
  try {
    if (mode == "walk") std::printf("sum %ld\n", limited.submit(walk, 0, 100).get());
    if (mode == "steps") std::printf("steps %ld\n", limited.submit(count_steps, std::stol(argv[2])).get());
    if (mode == "overrun") client.with({.timeout = 50ms}).submit(wait_for_stop).get();
    if (mode == "segfault") (void)client.submit(read_through, 8).get();
    if (mode == "throw") client.submit(throw_error).get();
    if (mode == "exit") client.submit(call_exit).get();
  } catch (const weft::Error& error) {
    std::printf("error: %s\n", error.what());
  }
  if (mode != "heed" && mode != "ignore") return 0;
  const weft::Future<void> running = client.submit(run_on, mode == "heed");
  while (!has_started) std::this_thread::sleep_for(1ms);
  std::puts("returning");
  return 3;
}
