#include "client/session/parker.hpp"

#include <thread>

#include "tests/support/catch.hpp"

using namespace std::chrono_literals;

namespace weft::detail::client {

TEST_CASE("Parker: an unpark is remembered for one park, and the next ends at its deadline") {
  Parker parker;
  parker.unpark();
  CHECK(parker.park(never));
  const Time deadline = Clock::now() + 5ms;
  CHECK_FALSE(parker.park(deadline));
  CHECK(Clock::now() >= deadline);
  CHECK_FALSE(parker.take_unpark());
}

TEST_CASE("Parker: two threads that wake each other lose no turn") {
  constexpr int rounds = 2000;
  Parker first;
  Parker second;
  int turns = 0;
  std::thread other{[&] {
    for (int i = 0; i < rounds; ++i) {
      turns += static_cast<int>(second.park(never));
      if (i % 100 == 0) std::this_thread::sleep_for(1ms);  // After a long wait a thread sleeps, and does not spin.
      first.unpark();
    }
  }};
  for (int i = 0; i < rounds; ++i) {
    second.unpark();
    const bool woken = first.park(Clock::now() + 1min);
    turns += static_cast<int>(woken);
  }
  other.join();
  CHECK(turns == 2 * rounds);
}

}  // namespace weft::detail::client
