#include <chrono>

#include "tests/support/catch.hpp"
#include "worker/tracing/span_sampler.hpp"
#include "worker/tracing/trace_clock.hpp"

namespace weft::detail::worker {
namespace {

using namespace std::chrono_literals;

constexpr Time start{1000h};

TEST_CASE("a worker's trace follows a scheduler's clock that is far off and drifts") {
  const Duration offset = GENERATE(Duration{-500h}, Duration{500h});
  const Duration drift_per_second = GENERATE(Duration{-50us}, Duration{50us});
  TraceClock clock;
  Duration worst{};
  for (int second = 0; second < 3600; ++second) {
    const Time local = start + second * 1s;
    const Time remote = local + offset + second * drift_per_second;
    const Duration latency = second % 5 == 0 ? 100us : 300ms;
    clock.on_message(remote - latency, local, true);
    worst = std::max(worst, std::chrono::abs(clock.convert(local) - remote));
  }
  CHECK(worst < 1ms);
}

TEST_CASE("on the scheduler's host, times are exact however late a message is") {
  TraceClock clock;
  clock.on_message(start, start + 20ms, true);
  CHECK(clock.convert(start + 1s) == start + 1s);
}

TEST_CASE("converted times rise even when the estimate falls") {
  TraceClock clock;
  clock.on_message(start, start, false);
  const Time before = clock.convert(start + 10s);
  clock.on_message(start + 9s, start + 10s, false);
  CHECK(clock.convert(start + 10s) > before);
}

TEST_CASE("in a flood, the sampler keeps to its rate and keeps the long spans") {
  constexpr int span_bytes = 200;
  SpanSampler sampler;
  sampler.set_share(1000 * span_bytes, 100 * span_bytes);
  const auto offer = [&](Duration length, Time now) {
    const bool is_kept = sampler.wants(length, now);
    if (is_kept) sampler.charge(span_bytes, false);
    return is_kept;
  };
  int tiny_at_first = 0;
  int tiny_later = 0;
  int long_ones = 0;
  for (int i = 0; i < 200'000; ++i) {
    const Time now = start + i * 100us;
    (now < start + 10s ? tiny_at_first : tiny_later) += offer(2us, now);
    if (i % 1000 == 0) long_ones += offer(5ms, now);
  }
  CHECK(long_ones == 200);
  CHECK(tiny_at_first > 1000);
  CHECK(tiny_later > 600);
  CHECK(tiny_later <= 800);
  CHECK(sampler.has_room_for_failure());
  CHECK(sampler.wants(Duration::zero(), start + 60s));
}

TEST_CASE("a flood of failures leaves room for other spans") {
  SpanSampler sampler;
  sampler.set_share(100'000, 1000);
  int failures = 0;
  for (; sampler.has_room_for_failure(); ++failures) sampler.charge(200, true);
  CHECK(failures == 100);
  CHECK(sampler.wants(1ns, start));
}

}  // namespace
}  // namespace weft::detail::worker
