#include "common/os/futex_mutex.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "tests/support/catch.hpp"

namespace weft::detail {

TEST_CASE("a futex mutex excludes other threads, and wakes each that waits") {
  constexpr int threads = 8;
  constexpr int turns = 5000;
  FutexMutex mutex;
  int count = 0;
  const auto add = [&] {
    for (int turn = 0; turn < turns; ++turn) {
      const std::lock_guard lock{mutex};
      const int before = count;
      if (turn % 500 == 0) std::this_thread::yield();  // So that others find it locked, even on one core.
      count = before + 1;
    }
  };
  {
    std::vector<std::jthread> adders(threads);
    for (std::jthread& adder : adders) adder = std::jthread{add};
  }
  CHECK(count == threads * turns);
}

}  // namespace weft::detail
