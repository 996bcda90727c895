#include "transfer/push_sender.hpp"

#include <utility>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "transfer/bulk.hpp"

namespace weft::detail::transfer {
namespace {

// An unused connection is closed, and a failed address forgotten, after between one and two of these.
constexpr Duration expiry_interval = std::chrono::seconds{30};
// A receiver that is this far behind gains nothing from more pushes.
constexpr std::size_t max_backlog_bytes = std::size_t{1} << 20;
// Each takes a descriptor at both ends.
constexpr std::size_t max_receivers = 256;

}  // namespace

PushSender::PushSender(EventLoop& loop, const Transports& transports, Credentials credentials)
    : loop_{loop}, transports_{transports}, credentials_{std::move(credentials)}, expiry_timer_{loop, [this] {
                                                                                                  expire();
                                                                                                }} {}

PushSender::~PushSender() {
  for (const auto& [address, receiver] : receivers_) {
    if (receiver.connection) receiver.connection->close();
  }
}

void PushSender::connect(const std::string& address) {
  const std::lock_guard lock{mutex_};
  if (receivers_.size() >= max_receivers) return;
  const auto [entry, is_new] = receivers_.try_emplace(address);
  if (!is_new) return;
  if (receivers_.size() == 1) expiry_timer_.set(expiry_interval);
  Receiver& receiver = entry->second;
  const auto closed = [this, &receiver, address](const Connection::Ending& ending) {
    log::debug("results for the worker at {} now go through the scheduler: {}.", address, ending.reason);
    const std::lock_guard closing{mutex_};
    receiver = {};
  };
  try {
    receiver.connection = Connection::dial(
        loop_, Address::parse(address), credentials_, handshake_limit,
        {.frame = [this, &receiver](Frame frame) { on_frame(receiver, std::move(frame)); }, .closed = closed});
  } catch (const Error& error) {
    return log::debug("{}", error.what());
  }
  if (!transports_.shm_domain().empty())
    receiver.connection->queue(bulk::frame_for(bulk::RingRequest{transports_.shm_domain()}));
}

void PushSender::on_frame(Receiver& receiver, Frame frame) {
  const bulk::Message message = bulk::parse_message(decoder_.parse(std::move(frame)));
  const auto* offer = std::get_if<bulk::RingOffer>(&message);
  if (offer == nullptr || transports_.shm_domain().empty()) throw ProtocolError{"it answered a push"};
  try {
    auto ring = std::make_unique<PushRing>(offer->ring);
    const std::lock_guard lock{mutex_};
    receiver.ring = std::move(ring);
  } catch (const Error& error) {
    log::debug("results are pushed to {} over TCP: {}.", receiver.connection->peer_text(), error.what());
  }
}

std::shared_ptr<Connection> PushSender::push(const std::string& address, TaskId id, const Bytes& value) {
  const std::lock_guard lock{mutex_};
  const auto found = receivers_.find(address);
  if (found == receivers_.end() || !found->second.connection) return nullptr;
  Receiver& receiver = found->second;
  receiver.is_recent = true;
  const bool is_in_ring = receiver.ring && receiver.ring->write(id, value.view());
  if (is_in_ring ? !receiver.ring->take_wakeup_request() : receiver.connection->backlog() > max_backlog_bytes)
    return nullptr;
  receiver.connection->queue(is_in_ring ? bulk::frame_for(bulk::Wakeup{})
                                        : encoder_.delivery({{.id = id, .value = {value}}}));
  return receiver.connection;
}

void PushSender::expire() {
  const std::lock_guard lock{mutex_};
  absl::erase_if(receivers_, [](auto& entry) {
    Receiver& receiver = entry.second;
    if (std::exchange(receiver.is_recent, false)) return false;
    if (receiver.connection) receiver.connection->close();
    return true;
  });
  if (!receivers_.empty()) expiry_timer_.set(expiry_interval);
}

}  // namespace weft::detail::transfer
