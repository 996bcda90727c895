// faults_under_SANITIZER FAULT: runs a task that has the fault, and prints its error. A second task then has to work.

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <weft/weft.hpp>

namespace {

int read_past_the_end(int size) {
  const std::vector<int> numbers(size);
  return numbers.data()[size];
}

int read_from(std::uintptr_t address) { return *reinterpret_cast<int*>(address); }  // NOLINT(performance-no-int-to-ptr)

int add_one(int number) { return number + 1; }

// The relaxed flag orders the two writes in time, but does not synchronize them.
int race() {
  static int counter = 0;
  static std::atomic<bool> written = false;
  const std::jthread other{[] {
    counter = 1;
    written.store(true, std::memory_order_relaxed);
  }};
  while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
  counter = 2;
  return counter;
}

int commit(const std::string& fault) {
  if (fault == "heap") return read_past_the_end(4);
  if (fault == "segv") return read_from(16);
  if (fault == "overflow") return add_one(INT_MAX);
  if (fault == "overflow-and-exit") std::_Exit(add_one(INT_MAX) != 0 ? 1 : 2);
  return fault == "race" ? race() : 0;
}
WEFT_TASK(commit);

}  // namespace

int main(int argc, char** argv) try {
  const weft::Client client = weft::init(argc, argv);
  try {
    client.submit(commit, argv[1]).get();
  } catch (const weft::TaskCrashed& error) {
    std::puts(error.what());
  }
  return client.submit(commit, "none").get();
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
