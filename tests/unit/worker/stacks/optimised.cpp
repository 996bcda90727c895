#include "tests/unit/worker/stacks/optimised.hpp"

#include <alloca.h>
#include <unistd.h>

namespace optimised {
namespace {

// Work after a call keeps the compiler from turning the call into a jump.
volatile long sink = 0;

[[gnu::always_inline]] inline void inlined_store(volatile int* target) { *target = 1; }
constexpr int store_line = __LINE__ - 1;

[[gnu::always_inline]] inline void inlined_wait(const std::atomic<bool>& stop) {
  while (!stop) continue;
}

[[gnu::noinline]] void descend_again(int depth, int descriptor) {
  descend(depth - 1, descriptor);
  sink = depth;
}

}  // namespace

const int line_of_store = store_line;

void store(int* target) { inlined_store(target); }

void spin_until(const std::atomic<bool>& stop) { inlined_wait(stop); }

[[gnu::noinline]] void read_byte(int descriptor) {
  char byte = 0;
  sink = ::read(descriptor, &byte, 1);
}

[[gnu::noinline]] void descend(int depth, int descriptor) {
  if (depth <= 0)
    read_byte(descriptor);
  else
    descend_again(depth, descriptor);
  sink = depth;
}

void read_into_alloca(int size, int descriptor) { sink = ::read(descriptor, alloca(size), 1); }

}  // namespace optimised
