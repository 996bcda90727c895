#include <future>
#include <vector>

#include "common/base/background_thread.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

TEST_CASE("a background thread runs its jobs in order, and one that hangs blocks neither a wait nor its owner's end") {
  std::promise<void> unblock;
  const auto order = std::make_shared<std::vector<int>>();
  const auto last = std::make_shared<std::promise<void>>();
  {
    const BackgroundThread thread{"test"};
    thread.post([order] { order->push_back(1); });
    CHECK(thread.wait(60s));
    thread.post([unblocked = unblock.get_future().share()] { unblocked.wait(); });
    thread.post([order] { order->push_back(2); });
    thread.post([last] { last->set_value(); });
    CHECK_FALSE(thread.wait(1ms));
  }
  unblock.set_value();
  last->get_future().wait();
  CHECK(*order == std::vector{1, 2});
}
