#include <wire.pb.h>

#include <future>
#include <map>
#include <thread>

#include "common/net/connection.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/transfer/samples.hpp"
#include "transfer/bulk.hpp"
#include "transfer/data_server.hpp"
#include "transfer/fetcher.hpp"

using namespace weft::detail;
using namespace weft::detail::transfer;
using namespace std::chrono_literals;

namespace {

constexpr Duration stall_timeout = 1s;

// A data port and a fetcher on one network thread. A value's id is its size, and the test says when it is supplied.
class DataPortFixture {
 public:
  DataPortFixture() {
    transports_.choose("tcp", "127.0.0.1", credentials_);
    const auto sizes = [](const TaskIds& ids) {
      std::vector<std::uint64_t> all;
      for (const TaskId id : ids) all.push_back(number(id));
      return all;
    };
    const auto supply = [this](const TaskIds& ids, const DataServer::Deliver& deliver) {
      for (const TaskId id : ids) asked.emplace(number(id), deliver);
    };
    server_.emplace(loop_, transports_, DataServer::Settings{"127.0.0.1", {}, credentials_, 100 * mebibyte, 400ms},
                    DataServer::ValueSource{sizes, supply});
    const auto delivered = [this](std::vector<Result>& results) {
      for (const Result& result : results) arrived[number(result.id)] = is_sample(result.value.blocks.at(0), 1);
    };
    fetcher_.emplace(loop_, transports_, credentials_, stall_timeout,
                     Fetcher::Handlers{delivered, [this](const TaskIds& ids) { failures += ids.size(); }});
    loop_.start_thread("network");
  }
  ~DataPortFixture() {
    loop_.stop();
    if (other) other->close();
  }

  template <class Action>
  auto on_loop(const Action& action) {
    auto task = std::make_shared<std::packaged_task<decltype(action())()>>(action);
    auto outcome = task->get_future();
    loop_.post([task] { (*task)(); });
    return outcome.get();
  }

  void await(const std::function<bool()>& condition) {
    const Time deadline = Clock::now() + 30s;
    while (!on_loop(condition) && Clock::now() < deadline) std::this_thread::sleep_for(2ms);
    REQUIRE(on_loop(condition));
  }

  void fetch(std::uint64_t size) {
    loop_.post([this, size] { fetcher_->fetch({{TaskId{size}, std::make_shared<std::string>(address().text())}}); });
  }

  void supply(std::uint64_t size) {
    await([&] { return asked.contains(size); });
    loop_.post([this, size] { asked.extract(size).mapped()({.id = TaskId{size}, .value = {{}, {sample(size, 1)}}}); });
  }

  void await_arrival(std::uint64_t size) {
    await([&] { return arrived[size]; });
  }

  // Connects a second requester, which sends `frame`.
  void call(const FrameParts& frame, const std::string& token = "token") {
    loop_.post([=, this] {
      other = Connection::dial(
          loop_, address(), {token}, 30s,
          {.frame = [](const Frame&) {}, .closed = [this](const Connection::Ending&) { other_closed = true; }});
      other->send(frame);
    });
  }

  static FrameParts request(std::uint64_t size) {
    weft::wire::Envelope envelope;
    envelope.mutable_fetch()->add_ids(size);
    return make_frame(envelope);
  }

 private:
  [[nodiscard]] Address address() const { return {"127.0.0.1", server_->port()}; }

  Credentials credentials_{"token"};
  EventLoop loop_;
  Transports transports_{loop_};
  std::optional<DataServer> server_;
  std::optional<Fetcher> fetcher_;

 public:
  // Only the network thread may use these fields.
  std::map<std::uint64_t, DataServer::Deliver> asked;
  std::map<std::uint64_t, bool> arrived;
  std::size_t failures = 0;
  std::shared_ptr<Connection> other;
  bool other_closed = false;
};

}  // namespace

TEST_CASE_METHOD(DataPortFixture, "a value that is slow to come from disk neither fails nor holds up small ones") {
  const Time start = Clock::now();
  fetch(101 * mebibyte);
  fetch(2 * mebibyte);
  fetch(5000);
  supply(5000);
  await_arrival(5000);
  await([&] { return Clock::now() > start + 2 * stall_timeout; });
  // The second large value does not fit the budget beside the first.
  CHECK(on_loop([&] { return asked.size(); }) == 1);

  supply(101 * mebibyte);
  supply(2 * mebibyte);
  await_arrival(101 * mebibyte);
  await_arrival(2 * mebibyte);
  CHECK(on_loop([&] { return failures; }) == 0);
}

TEST_CASE_METHOD(DataPortFixture, "a requester that stops reading does not keep the others waiting for ever") {
  call(request(100 * mebibyte));
  await([&] { return other && asked.size() == 1; });
  on_loop([&] {
    other->pause_reading(true);
    return true;
  });
  supply(100 * mebibyte);
  fetch(2 * mebibyte);
  supply(2 * mebibyte);
  await_arrival(2 * mebibyte);
}

TEST_CASE_METHOD(DataPortFixture, "a requester that hangs up gives its share back") {
  call(request(100 * mebibyte));
  await([&] { return asked.size() == 1; });
  on_loop([&] {
    other->close();
    return true;
  });
  fetch(2 * mebibyte);
  supply(100 * mebibyte);
  supply(2 * mebibyte);
  await_arrival(2 * mebibyte);
}

TEST_CASE_METHOD(DataPortFixture, "a requester without the token, or that breaks the protocol, gets nothing") {
  SECTION("the wrong token") { call(request(5000), "another"); }
  SECTION("ready for what was not offered") { call(bulk::frame_for(bulk::Ready{1, 1})); }
  SECTION("an ack for what was not offered") { call(bulk::frame_for(bulk::Ack{1, bulk::Channel::ucx})); }
  SECTION("a message that only a data port may send") { call(bulk::frame_for(bulk::KeepAlive{})); }
  SECTION("an empty frame") { call(make_frame(weft::wire::Envelope{})); }
  await([&] { return other_closed; });
  CHECK(on_loop([&] { return asked.empty(); }));
  fetch(5000);
  supply(5000);
  await_arrival(5000);
}

TEST_CASE("a bulk message keeps its fields on the wire") {
  const auto round_trip = []<class Message>(const Message& message) {
    std::string bytes;
    for (const Bytes& part : bulk::frame_for(message)) bytes += part.view();
    weft::wire::Envelope envelope;
    REQUIRE(envelope.ParseFromString(bytes.substr(2 * sizeof(std::uint32_t))));  // Skip the frame's header.
    return std::get<Message>(bulk::parse_message(envelope));
  };
  const std::string address{"\0\xff", 2};  // A UCX address is not text.
  const bulk::Capabilities capabilities = round_trip(bulk::Capabilities{"domain", address});
  CHECK((capabilities.shm_domain == "domain" && capabilities.ucx_address == address));

  const bulk::Offer offer =
      round_trip(bulk::Offer{7, address, {{0, 10, ShmHandle{1, 2, 3, 4}}, {2, 20, std::nullopt}}});
  CHECK((offer.serial == 7 && offer.ucx_address == address));
  REQUIRE(offer.segments.size() == 2);
  const auto [pid, descriptor, inode, generation] = offer.segments[0].shm.value();
  CHECK((pid == 1 && descriptor == 2 && inode == 3 && generation == 4));
  CHECK((offer.segments[1].position == 2 && offer.segments[1].size == 20 && !offer.segments[1].shm));

  CHECK(round_trip(bulk::Ready{7, ~std::uint64_t{0}}).tag == ~std::uint64_t{0});
  CHECK(round_trip(bulk::Sent{7, "failed"}).error == "failed");
  CHECK_FALSE(round_trip(bulk::Ack{}).failed);
  for (const bulk::Channel channel : {bulk::Channel::shm, bulk::Channel::ucx})
    CHECK(round_trip(bulk::Ack{7, channel}).failed == channel);

  weft::wire::Envelope garbage;
  garbage.set_bulk("\xff\xff");
  CHECK_THROWS_AS(bulk::parse_message(garbage), ProtocolError);
}
