#include <atomic>
#include <thread>

#include <weft/error.hpp>

#include "tests/support/catch.hpp"
#include "transfer/data_server.hpp"
#include "transfer/push_sender.hpp"

using namespace weft::detail;
using namespace weft::detail::transfer;
using namespace std::chrono_literals;

namespace {

std::string value_for(std::uint64_t number) { return std::string(number * 37 % 3000, static_cast<char>(number)); }

}  // namespace

TEST_CASE("PushRing: entries of any size arrive whole and in order, round after round") {
  constexpr std::uint64_t count = 20'000;
  PushRing reader;
  const std::jthread writing{[handle = reader.handle()] {
    PushRing writer{handle};
    for (std::uint64_t next = 0; next < count;) {
      if (writer.write(TaskId{next}, value_for(next)))
        ++next;
      else
        std::this_thread::yield();
    }
  }};
  std::uint64_t seen = 0;
  std::uint64_t wrong = 0;
  for (; seen < count; std::this_thread::yield()) {
    reader.read_all([&](TaskId id, const Bytes& value) {
      wrong += number(id) != seen || value.view() != value_for(seen);
      ++seen;
    });
  }
  CHECK(wrong == 0);
}

TEST_CASE("PushRing: a full ring refuses, and a request for a wake-up is taken once") {
  PushRing reader;
  PushRing writer{reader.handle()};
  const std::string large(40'000, 'x');
  CHECK(writer.write(TaskId{1}, large));
  CHECK_FALSE(writer.write(TaskId{2}, large));
  CHECK(writer.take_wakeup_request());
  CHECK_FALSE(writer.take_wakeup_request());
  reader.read_all([](TaskId, const Bytes&) {});
  CHECK(reader.empty());
  CHECK(writer.write(TaskId{2}, large));
  reader.request_wakeup(true);
  CHECK(writer.take_wakeup_request());
}

TEST_CASE("PushRing: a handle that has outlived its ring is refused") {
  const ShmHandle stale = PushRing{}.handle();
  const PushRing other;
  CHECK_THROWS_AS(PushRing{stale}, weft::Error);
}

TEST_CASE("PushSender: results reach a data port over TCP, and within a node through a ring") {
  const bool shares_memory = GENERATE(true, false);
  const Credentials credentials{"token"};
  EventLoop loop;
  Transports transports{loop};
  transports.choose(shares_memory ? "auto" : "tcp", "127.0.0.1", credentials);
  PushReceiver rings;
  std::atomic<int> by_tcp = 0;
  std::atomic<int> by_ring = 0;
  const auto on_pushed = [&](const std::vector<Result>& results) {
    for (const Result& result : results) by_tcp += result.value.head.view() == "value";
    rings.request_wakeup(true);
    rings.read_all([&](TaskId, const Bytes& value) { by_ring += value.view() == "value"; });
  };
  const DataServer server{loop, transports, {"127.0.0.1", {}, credentials}, {}, {&rings, on_pushed}};
  PushSender sender{loop, transports, credentials};
  const std::string address = Address{"127.0.0.1", server.port()}.text();
  CHECK(sender.push(address, TaskId{1}, Bytes{"before the connection"}) == nullptr);
  sender.connect(address);
  sender.connect("no address");
  loop.start_thread("network");
  for (const Time deadline = Clock::now() + 30s; (shares_memory ? by_ring : by_tcp) < 3 && Clock::now() < deadline;) {
    if (const auto connection = sender.push(address, TaskId{1}, Bytes{"value"})) connection->flush();
    std::this_thread::sleep_for(1ms);
  }
  loop.stop();
  CHECK((shares_memory ? by_ring : by_tcp) >= 3);
  CHECK(rings.has_rings() == shares_memory);
  CHECK(sender.push("no address", TaskId{1}, Bytes{"value"}) == nullptr);
}
