#include "client/session/polling_meter.hpp"

#include "tests/support/catch.hpp"

namespace weft::detail::client {
namespace {

using namespace std::chrono_literals;

struct MeterFixture {
  /// Polls every 10 ms, after computing for `work`. Each request takes a millisecond of the processor.
  void poll_for(Duration time, Duration work) {
    for (const Time end = now.time + time; now.time < end;) {
      const PollingMeter::Moment asked{now.time + 9ms, now.processor_time + work};
      now = {asked.time + 1ms, asked.processor_time + 1ms};
      meter.on_poll(asked, now);
    }
  }

  PollingMeter::Moment now{Time{1h}, 1min};
  PollingMeter meter;
};

TEST_CASE_METHOD(MeterFixture, "PollingMeter: a thread only polls once it has changed nothing for a second") {
  for (int round = 0; round < 2; ++round) {
    poll_for(900ms, 20us);
    CHECK(!meter.only_polls());
    poll_for(300ms, 20us);
    CHECK(meter.only_polls());
    meter.on_change();
    CHECK(!meter.only_polls());
  }
}

TEST_CASE_METHOD(MeterFixture, "PollingMeter: work between the polls counts for as long as it lasts") {
  poll_for(1min, 1ms);
  CHECK(!meter.only_polls());
  poll_for(300ms, 0us);
  CHECK(meter.only_polls());
  poll_for(300ms, 1ms);
  CHECK(!meter.only_polls());
}

}  // namespace
}  // namespace weft::detail::client
