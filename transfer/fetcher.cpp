#include "transfer/fetcher.hpp"

#include <wire.pb.h>

#include <charconv>
#include <map>
#include <set>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/net/connection.hpp"
#include "common/protocol/codec.hpp"
#include "transfer/bulk.hpp"
#include "transfer/ucx/ucx.hpp"

namespace weft::detail::transfer {
namespace {

constexpr Duration tick_interval = std::chrono::milliseconds{250};
// An unused connection is closed, and a failed address tried again, after this long.
constexpr Duration idle_timeout = std::chrono::seconds{60};
// A peer may send keep-alive messages indefinitely, but the user gets a warning after this long.
constexpr Duration slow_warning_delay = std::chrono::seconds{60};

std::uint64_t random_tag() {
  const std::string digits = make_token();
  std::uint64_t tag = 0;
  std::from_chars(digits.data(), digits.data() + 2 * sizeof tag, tag, 16);
  return tag;
}

}  // namespace

class Fetcher::State {
 public:
  State(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_timeout, Handlers handlers);
  ~State();

  void fetch(const std::vector<FetchOrder>& orders);

 private:
  // A value whose segments are arriving over UCX.
  struct UcxReceive {
    Result result;
    std::unique_ptr<Ucx::Transfer> transfer;
    std::uint64_t bytes_seen = 0;
    // The local transfer and the sender's bulk::Sent must both report success.
    int unfinished_ends = 0;
    Duration silent_for{};
  };

  // A worker's data port, and the values that are awaited from it.
  struct Peer {
    std::string address;
    std::shared_ptr<Connection> connection{};  // Null after a failure, until the address may be tried again.
    std::set<TaskId> awaited{};
    std::optional<bulk::Offer> offer{};  // The offer that applies to the next delivery.
    std::map<std::uint64_t, UcxReceive> receives{};
    Duration silent_for{};
    Duration waited{};  // The time since the last value arrived.
    bool answered = false;
  };

  void dial(Peer& peer);
  void on_frame(Peer& peer, Frame frame);
  void accept_offer(Peer& peer, const bulk::Offer& offer, Result result);
  void on_ucx_done(Peer& peer, std::uint64_t serial, const std::string& error);
  void reject_offer(Peer& peer, std::uint64_t serial, bulk::Channel channel, const std::string& reason);
  void deliver(Peer& peer, std::vector<Result> results);
  void fail_peer(const std::string& address, const std::string& reason);
  void tick();
  void check_receives(Peer& peer);

  EventLoop& loop_;
  Transports& transports_;
  Credentials credentials_;
  Duration stall_timeout_;
  Handlers handlers_;
  Timer timer_;
  Decoder decoder_;
  std::map<std::string, Peer> peers_;
};

Fetcher::State::State(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_timeout,
                      Handlers handlers)
    : loop_{loop},
      transports_{transports},
      credentials_{std::move(credentials)},
      stall_timeout_{stall_timeout},
      handlers_{std::move(handlers)},
      timer_{loop, [this] { tick(); }} {}

Fetcher::State::~State() {
  for (const auto& [address, peer] : peers_) {
    if (peer.connection) peer.connection->close();
  }
}

void Fetcher::State::fetch(const std::vector<FetchOrder>& orders) {
  if (peers_.empty()) timer_.set(tick_interval);
  std::map<Connection*, wire::Envelope> requests;
  TaskIds failed;
  for (const FetchOrder& order : orders) {
    const auto [entry, is_new] = peers_.try_emplace(*order.address);
    Peer& peer = entry->second;
    if (is_new) {
      peer.address = entry->first;
      dial(peer);
    }
    if (!peer.connection) {
      failed.push_back(order.id);
      continue;
    }
    if (peer.awaited.empty()) peer.silent_for = peer.waited = {};
    peer.awaited.insert(order.id);
    requests[peer.connection.get()].mutable_fetch()->add_ids(number(order.id));
  }
  for (const auto& [connection, request] : requests) connection->send(make_frame(request));
  if (!failed.empty()) handlers_.failed(failed);
}

void Fetcher::State::dial(Peer& peer) {
  try {
    peer.connection =
        Connection::dial(loop_, Address::parse(peer.address), credentials_, stall_timeout_,
                         {.frame = [this, &peer](Frame frame) { on_frame(peer, std::move(frame)); },
                          .closed = [this, address = peer.address](
                                        const Connection::Ending& ending) { fail_peer(address, ending.reason); }});
  } catch (const Error& error) {
    return log::warning("{}", error.what());
  }
  const Ucx* ucx = transports_.ucx();
  peer.connection->queue(
      bulk::frame_for(bulk::Capabilities{transports_.shm_domain(), ucx != nullptr ? ucx->address() : ""}));
}

void Fetcher::State::on_frame(Peer& peer, Frame frame) {
  const wire::Envelope& envelope = decoder_.parse(std::move(frame));
  peer.answered = true;
  if (envelope.has_delivery()) {
    std::vector<Result> results = decoder_.delivery();
    decoder_.clear();
    if (!peer.offer) return deliver(peer, std::move(results));
    if (results.size() != 1) throw ProtocolError{"it made an offer for other than one value"};
    return accept_offer(peer, *std::exchange(peer.offer, std::nullopt), std::move(results.front()));
  }
  bulk::Message message = bulk::parse_message(envelope);
  if (auto* offer = std::get_if<bulk::Offer>(&message))
    peer.offer = std::move(*offer);
  else if (const auto* sent = std::get_if<bulk::Sent>(&message))
    on_ucx_done(peer, sent->serial, sent->error.empty() ? "" : sent->error + ", at the sender");
  else if (!std::holds_alternative<bulk::KeepAlive>(message))
    throw ProtocolError{"it sent a message that only a requester may send"};
}

void Fetcher::State::accept_offer(Peer& peer, const bulk::Offer& offer, Result result) {
  std::vector<Bytes> by_ucx;
  for (const bulk::Segment& offered : offer.segments) {
    if (offered.position > result.value.blocks.size() || offered.size < Value::block_threshold ||
        offered.size > authenticated_limits.attachment_bytes ||
        (offered.shm ? transports_.shm_domain().empty() : transports_.ucx() == nullptr || offer.ucx_address.empty()))
      throw ProtocolError{"it made an invalid offer"};
    Bytes& segment = bulk::segment_at(result.value, offered.position);
    try {
      segment = offered.shm ? import_from_shm(*offered.shm, offered.size)
                            : by_ucx.emplace_back(Bytes::uninitialized(offered.size));
    } catch (const Error& error) {
      return reject_offer(peer, offer.serial, bulk::Channel::shm, error.what());
    }
  }
  const std::uint64_t serial = offer.serial;
  UcxReceive& receive = peer.receives[serial];
  receive.result = std::move(result);
  if (by_ucx.empty()) return on_ucx_done(peer, serial, "");
  const std::uint64_t tag = random_tag();
  receive.unfinished_ends = 2;
  receive.transfer =
      transports_.ucx()->start({false, offer.ucx_address, tag, std::move(by_ucx),
                                [this, &peer, serial](const std::string& error) { on_ucx_done(peer, serial, error); }});
  peer.connection->send(bulk::frame_for(bulk::Ready{serial, tag}));
}

void Fetcher::State::on_ucx_done(Peer& peer, std::uint64_t serial, const std::string& error) {
  const auto found = peer.receives.find(serial);
  if (found == peer.receives.end()) return;  // One end of the transfer has already reported a failure.
  if (error.empty() && --found->second.unfinished_ends > 0) return;
  auto receive = peer.receives.extract(found);
  if (!error.empty()) return reject_offer(peer, serial, bulk::Channel::ucx, "UCX: " + error);
  peer.connection->send(bulk::frame_for(bulk::Ack{serial, std::nullopt}));
  std::vector<Result> results;
  results.push_back(std::move(receive.mapped().result));
  deliver(peer, std::move(results));
}

// Asks the peer to send the whole value over the connection. The value then arrives in fresh memory, which a late UCX
// write cannot reach.
void Fetcher::State::reject_offer(Peer& peer, std::uint64_t serial, bulk::Channel channel, const std::string& reason) {
  transports_.count_fallback(peer.address, reason);
  peer.connection->send(bulk::frame_for(bulk::Ack{serial, channel}));
}

void Fetcher::State::deliver(Peer& peer, std::vector<Result> results) {
  peer.waited = {};
  for (const Result& result : results) {
    peer.awaited.erase(result.id);
    transports_.count_received(result.value.size());
  }
  handlers_.delivered(results);
}

void Fetcher::State::fail_peer(const std::string& address, const std::string& reason) {
  Peer& peer = peers_.at(address);
  std::exchange(peer.connection, nullptr)->close();
  const TaskIds failed{peer.awaited.begin(), peer.awaited.end()};
  if (!failed.empty()) {
    log::warning("{} cannot fetch values from the worker at {}: {}. Asking the scheduler for them instead.",
                 host_name(), address, reason);
  }
  // A worker that used to answer has probably exited. Its replacement may get the same port, so the address is not
  // marked as failed.
  if (peer.answered)
    peers_.erase(address);
  else
    peer = {address};
  handlers_.failed(failed);
}

void Fetcher::State::tick() {
  std::vector<std::string> stalled;
  for (auto entry = peers_.begin(); entry != peers_.end();) {
    Peer& peer = entry->second;
    peer.silent_for =
        peer.connection && peer.connection->take_activity() ? Duration{} : peer.silent_for + tick_interval;
    if (!peer.awaited.empty() && peer.silent_for > stall_timeout_) {
      stalled.push_back(entry->first);
    } else if (!peer.awaited.empty()) {
      check_receives(peer);
      peer.waited += tick_interval;
      if (peer.waited == slow_warning_delay) {
        log::warning("{} has waited {} for {} from the worker at {}, which is alive. Its disk or network is slow.",
                     host_name(), format_duration(slow_warning_delay), counted(peer.awaited.size(), "value"),
                     peer.address);
      }
    }
    const bool expired = peer.awaited.empty() && peer.silent_for > idle_timeout;
    if (expired && peer.connection) peer.connection->close();
    entry = expired ? peers_.erase(entry) : std::next(entry);
  }
  for (const std::string& address : stalled)
    fail_peer(address, "it sent nothing for " + format_duration(stall_timeout_));
  if (!peers_.empty()) timer_.set(tick_interval);
}

void Fetcher::State::check_receives(Peer& peer) {
  for (auto next = peer.receives.begin(); next != peer.receives.end();) {
    auto& [serial, receive] = *next++;
    const std::uint64_t moved = receive.transfer->bytes_moved();
    const bool is_silent = std::exchange(receive.bytes_seen, moved) == moved && !receive.transfer->is_queued();
    receive.silent_for = is_silent ? receive.silent_for + tick_interval : Duration{};
    if (receive.silent_for > stall_timeout_)
      on_ucx_done(peer, serial, "nothing arrived for " + format_duration(stall_timeout_));
  }
}

Fetcher::Fetcher(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_timeout,
                 Handlers handlers)
    : state_{std::make_unique<State>(loop, transports, std::move(credentials), stall_timeout, std::move(handlers))} {}

Fetcher::~Fetcher() = default;

void Fetcher::fetch(const std::vector<FetchOrder>& orders) { state_->fetch(orders); }

}  // namespace weft::detail::transfer
