#include "worker/exec/failure_delay.hpp"

#include <sys/wait.h>

#include <csignal>

#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;
using weft::detail::exec::FailureDelay;

TEST_CASE("frequent failures are delayed for a tenth of the time, but those by a signal always in full") {
  FailureDelay delay;
  constexpr int failed = W_EXITCODE(1, 0);
  Time now{};
  CHECK(delay.next(failed, now) == FailureDelay::after_other_failure);
  now += FailureDelay::after_other_failure + 9ms;
  CHECK(delay.next(failed, now) == 1ms);
  for (const int status : {SIGTERM, SIGKILL, W_EXITCODE(143, 0), W_EXITCODE(137, 0)})
    CHECK(delay.next(status, now) == FailureDelay::after_signal);
  CHECK(delay.next(SIGSEGV, now + 1h) == FailureDelay::after_other_failure);
}

TEST_CASE("a success is delayed in proportion to its command's time, and in full once the job is ending") {
  CHECK(exec::success_delay(1ms, false) == 0ms);
  CHECK(exec::success_delay(1s, false) == 50ms);
  CHECK(exec::success_delay(1h, false) == 250ms);
  CHECK(exec::success_delay(1ms, true) == 250ms);
}
