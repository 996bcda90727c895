#include "bench/scale/light_peers.hpp"

#include <wire.pb.h>

#include <asio/io_context.hpp>

#include <weft/error.hpp>

namespace bench {

using namespace weft;
using namespace weft::detail;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t ticks_per_second = 100;
constexpr std::size_t max_joining = 256;
// As a real client's.
constexpr std::uint64_t largest_batch = 2048;
constexpr std::size_t max_backlog_bytes = std::size_t{1} << 20;

Value value_for(TaskId id) { return {Bytes{&id, sizeof id}}; }

}  // namespace

LightPeers::LightPeers(ConnectionInfo scheduler) : scheduler_{std::move(scheduler)} {
  tick();
  replace_client();
}

void LightPeers::replace_client() {
  if (client_.connection) std::exchange(client_, {}).connection->close();
  wire::Envelope hello;
  hello.mutable_hello()->mutable_client();
  connect(client_, hello);
  run_until([&] { return client_.id != PeerId::none; });
}

LightPeers::~LightPeers() {
  client_.connection->close();
  drop_workers(1);
}

void LightPeers::connect(Peer& peer, const wire::Envelope& hello) {
  peer.connection = Connection::dial(loop_, scheduler_.address, scheduler_.credentials, 1min,
                                     {.frame = [this, &peer](Frame frame) { take(peer, std::move(frame)); },
                                      .drained = [this] { top_up(); },
                                      .closed =
                                          [this, &peer](const Connection::Ending& ending) {
                                            if (!peer.muted) failure_ = "a connection was lost: " + ending.reason;
                                          }});
  peer.connection->send(make_frame(hello));
}

void LightPeers::add_workers(std::size_t count, std::uint32_t window) {
  for (std::size_t i = 0; i < count; ++i) {
    wire::Envelope hello;
    hello.mutable_hello()->set_host("node" + std::to_string(workers_.size() / 32));
    wire::WorkerSpec& seat = *hello.mutable_hello()->mutable_worker()->mutable_seat();
    seat.set_name("light-" + std::to_string(workers_.size()));
    seat.mutable_capacity()->set_cpus(1);
    connect(workers_.emplace_back(Peer{.window = window}), hello);
    run_until([&] { return workers_.size() - joined_ < max_joining; });
  }
  run_until([&] { return joined_ == workers_.size(); });
}

void LightPeers::drop_workers(std::size_t nth) {
  for (std::size_t i = 0; i < workers_.size(); i += nth) {
    if (workers_[i].connection) std::exchange(workers_[i].connection, nullptr)->close();
  }
}

void LightPeers::mute_workers(std::size_t nth) {
  for (std::size_t i = 0; i < workers_.size(); i += nth) workers_[i].muted = true;
}

void LightPeers::pause(bool paused) {
  paused_ = paused;
  for (Peer& worker : workers_) report(worker);
}

void LightPeers::submit(std::uint64_t count, std::uint64_t ahead) {
  wanted_ += count;
  ahead_ = ahead;
  top_up();
}

void LightPeers::await_submits() {
  run_until([&] { return submitted_ == wanted_; });
  (void)status();
}

std::string LightPeers::status() {
  wire::Envelope envelope;
  envelope.mutable_request()->set_status(true);
  reply_.reset();
  client_.connection->send(make_frame(envelope));
  run_until([&] { return reply_.has_value(); });
  return *reply_;
}

void LightPeers::run_until(const std::function<bool()>& condition) {
  while (failure_.empty() && !condition()) loop_.context().run_one();
  if (!failure_.empty()) throw Error{failure_};
}

void LightPeers::take(Peer& peer, Frame frame) {
  const wire::Envelope& envelope = decoder_.parse(std::move(frame));
  if (envelope.has_reply()) reply_ = envelope.reply().text();
  if (envelope.has_welcome()) {
    peer.id = PeerId{envelope.welcome().peer()};
    if (&peer == &client_) return;
    ++joined_;
  } else if (!envelope.has_orders()) {
    return;
  } else if (&peer == &client_) {
    return take_results(decoder_.orders());
  } else {
    const std::vector<TaskSpec>& assigns = decoder_.orders().assigns;
    for (const TaskSpec& spec : assigns) peer.results.push_back({.id = spec.id, .value = spec.arguments});
    peer.received += assigns.size();
    assigned_ += assigns.size();
  }
  report(peer);
}

void LightPeers::report(Peer& worker) {
  if (paused_ || worker.muted || !worker.connection) return;
  report_.results.swap(worker.results);
  report_.load = WorkerLoad{.idle_window_end = worker.received + 1, .window_end = worker.received + worker.window};
  worker.connection->send(encoder_.report(report_));
  report_.clear();
}

void LightPeers::take_results(const Orders& orders) {
  for (const Result& result : orders.results) {
    if (result.value.head.view() != value_for(result.id).head.view()) failure_ = "a result is wrong";
    report_.releases.push_back(result.id);
  }
  finished_ += orders.results.size();
  client_.connection->send(encoder_.report(report_));
  report_.clear();
  top_up();
}

void LightPeers::top_up() {
  while (submitted_ < std::min(wanted_, finished_ + ahead_) && client_.connection->backlog() < max_backlog_bytes) {
    const std::uint64_t last = std::min({wanted_, finished_ + ahead_, submitted_ + largest_batch});
    while (submitted_ < last) {
      const TaskId id = make_task_id(client_.id, ++submitted_);
      report_.submits.push_back({.id = id, .function = FunctionId{1}, .arguments = value_for(id)});
    }
    client_.connection->send(encoder_.report(report_));
    report_.clear();
    if (finished_ + ahead_ > submitted_) return loop_.post([this] { top_up(); });  // The workers get their turn.
  }
}

void LightPeers::tick() {
  wire::Envelope envelope;
  envelope.mutable_heartbeat()->set_resident_bytes(1);
  const auto beat = [&](const Peer& peer) {
    if (peer.connection && peer.id != PeerId::none && !peer.muted) peer.connection->send(make_frame(envelope));
  };
  for (std::size_t i = ticks_++ % ticks_per_second; i < workers_.size(); i += ticks_per_second) {
    beat(workers_[i]);
  }
  if (ticks_ % ticks_per_second == 0) beat(client_);
  timer_.set(Duration{1s} / ticks_per_second);
}

}  // namespace bench
