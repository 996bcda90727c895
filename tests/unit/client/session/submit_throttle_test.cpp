#include "client/session/submit_throttle.hpp"

#include "tests/support/catch.hpp"

TEST_CASE("SubmitThrottle: a fast cluster keeps the queue short, and a slow one costs few pauses") {
  const bool keeps_up = GENERATE(true, false);
  weft::detail::client::SubmitThrottle throttle;
  std::size_t pending = 0;

  std::size_t pauses = 0;
  for (std::size_t held = 1; held <= 1'000'000; ++held) {
    ++pending;
    if (!throttle.should_pause(held, pending)) continue;
    ++pauses;
    while (keeps_up && !throttle.may_resume(pending)) --pending;
    throttle.on_resumed(pending);
  }
  CHECK((keeps_up ? pending < 20'000 : pauses < 8));
}
