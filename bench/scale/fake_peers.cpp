#include "bench/scale/fake_peers.hpp"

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
// These two limits are the same as a real client's.
constexpr std::uint64_t max_batch_size = 2048;
constexpr std::size_t max_backlog_bytes = std::size_t{1} << 20;

Value value_for(TaskId id) { return {Bytes{&id, sizeof id}}; }

}  // namespace

FakePeers::FakePeers(ConnectionInfo scheduler) : scheduler_{std::move(scheduler)} {
  tick();
  replace_client();
}

void FakePeers::replace_client() {
  if (client_.connection) std::exchange(client_, {}).connection->close();
  wire::Envelope hello;
  hello.mutable_hello()->mutable_client();
  connect(client_, hello);
  run_until([&] { return client_.id != PeerId::none; });
}

FakePeers::~FakePeers() {
  client_.connection->close();
  drop_workers(1);
}

void FakePeers::connect(Peer& peer, const wire::Envelope& hello) {
  peer.connection = Connection::dial(loop_, scheduler_.address, scheduler_.credentials, 1min,
                                     {.frame = [this, &peer](Frame frame) { on_frame(peer, std::move(frame)); },
                                      .drained = [this] { submit_more(); },
                                      .closed =
                                          [this, &peer](const Connection::Ending& ending) {
                                            if (!peer.muted) failure_ = "a connection was lost: " + ending.reason;
                                          }});
  peer.connection->send(make_frame(hello));
}

void FakePeers::add_workers(std::size_t count, std::uint32_t window) {
  for (std::size_t i = 0; i < count; ++i) {
    wire::Envelope hello;
    hello.mutable_hello()->set_host("node" + std::to_string(workers_.size() / 32));
    wire::WorkerSpec& spec = *hello.mutable_hello()->mutable_worker()->mutable_spec();
    spec.set_name("fake-" + std::to_string(workers_.size()));
    spec.mutable_capacity()->set_cpus(1);
    connect(workers_.emplace_back(Peer{.window = window}), hello);
    run_until([&] { return workers_.size() - joined_ < max_joining; });
  }
  run_until([&] { return joined_ == workers_.size(); });
}

void FakePeers::drop_workers(std::size_t nth) {
  for (std::size_t i = 0; i < workers_.size(); i += nth) {
    if (workers_[i].connection) std::exchange(workers_[i].connection, nullptr)->close();
  }
}

void FakePeers::mute_workers(std::size_t nth) {
  for (std::size_t i = 0; i < workers_.size(); i += nth) workers_[i].muted = true;
}

void FakePeers::pause(bool paused) {
  paused_ = paused;
  for (Peer& worker : workers_) report(worker);
}

void FakePeers::submit(std::uint64_t count, std::uint64_t max_unfinished) {
  submit_target_ += count;
  max_unfinished_ = max_unfinished;
  submit_more();
}

void FakePeers::await_submits() {
  run_until([&] { return submitted_ == submit_target_; });
  (void)status();
}

std::string FakePeers::status() {
  wire::Envelope envelope;
  envelope.mutable_request()->set_status(true);
  reply_.reset();
  client_.connection->send(make_frame(envelope));
  run_until([&] { return reply_.has_value(); });
  return *reply_;
}

void FakePeers::run_until(const std::function<bool()>& condition) {
  while (failure_.empty() && !condition()) loop_.context().run_one();
  if (!failure_.empty()) throw Error{failure_};
}

void FakePeers::on_frame(Peer& peer, Frame frame) {
  const wire::Envelope& envelope = decoder_.parse(std::move(frame));
  if (envelope.has_reply()) reply_ = envelope.reply().text();
  if (envelope.has_welcome()) {
    peer.id = PeerId{envelope.welcome().peer()};
    if (&peer == &client_) return;
    ++joined_;
  } else if (!envelope.has_orders()) {
    return;
  } else if (&peer == &client_) {
    return on_results(decoder_.orders());
  } else {
    const std::vector<TaskSpec>& assigns = decoder_.orders().assigns;
    for (const TaskSpec& spec : assigns) peer.results.push_back({.id = spec.id, .value = spec.arguments});
    peer.received += assigns.size();
    assigned_ += assigns.size();
  }
  report(peer);
}

void FakePeers::report(Peer& worker) {
  if (paused_ || worker.muted || !worker.connection) return;
  report_.results.swap(worker.results);
  report_.load = WorkerLoad{.idle_window_end = worker.received + 1, .window_end = worker.received + worker.window};
  worker.connection->send(encoder_.report(report_));
  report_.clear();
}

void FakePeers::on_results(const Orders& orders) {
  for (const Result& result : orders.results) {
    if (result.value.head.view() != value_for(result.id).head.view()) failure_ = "a result is wrong";
    report_.releases.push_back(result.id);
  }
  finished_ += orders.results.size();
  client_.connection->send(encoder_.report(report_));
  report_.clear();
  submit_more();
}

void FakePeers::submit_more() {
  while (submitted_ < std::min(submit_target_, finished_ + max_unfinished_) &&
         client_.connection->backlog() < max_backlog_bytes) {
    const std::uint64_t last = std::min({submit_target_, finished_ + max_unfinished_, submitted_ + max_batch_size});
    while (submitted_ < last) {
      const TaskId id = make_task_id(client_.id, ++submitted_);
      report_.submits.push_back({.id = id, .function = FunctionId{1}, .arguments = value_for(id)});
    }
    client_.connection->send(encoder_.report(report_));
    report_.clear();
    // Yielding to the event loop lets the workers handle their messages between batches.
    if (finished_ + max_unfinished_ > submitted_) return loop_.post([this] { submit_more(); });
  }
}

// Each tick sends the heartbeats of a share of the workers, so that they are spread over the second.
void FakePeers::tick() {
  wire::Envelope envelope;
  envelope.mutable_heartbeat()->set_resident_bytes(1);
  const auto send_heartbeat = [&](const Peer& peer) {
    if (peer.connection && peer.id != PeerId::none && !peer.muted) peer.connection->send(make_frame(envelope));
  };
  for (std::size_t i = ticks_++ % ticks_per_second; i < workers_.size(); i += ticks_per_second) {
    send_heartbeat(workers_[i]);
  }
  if (ticks_ % ticks_per_second == 0) send_heartbeat(client_);
  timer_.set(Duration{1s} / ticks_per_second);
}

}  // namespace bench
