#include "transfer/data_server.hpp"

#include <wire.pb.h>

#include <algorithm>
#include <map>
#include <set>

#include <weft/error.hpp>

#include "common/base/check.hpp"
#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/net/acceptor.hpp"
#include "common/os/limits.hpp"
#include "common/protocol/codec.hpp"
#include "transfer/bulk.hpp"
#include "transfer/serving_queue.hpp"
#include "transfer/ucx/ucx.hpp"

namespace weft::detail::transfer {
namespace {

// A receiver handles a frame only once all of it has arrived, so values are sent in frames of about this size.
constexpr std::size_t bytes_per_delivery = std::size_t{1} << 20;
constexpr std::size_t max_waiting_per_requester = 65536;
constexpr Duration tick_interval = std::chrono::milliseconds{200};

using Request = ServingQueue::Request;

// Disables a channel after a failure: for a minute at first, and for twice as long after each further failure.
class Backoff {
 public:
  [[nodiscard]] bool has_expired() const { return Clock::now() >= until_; }
  void record_failure() {
    if (has_expired()) until_ = Clock::now() + std::chrono::minutes{1 << std::min(failures_++, 8)};
  }

 private:
  Time until_{};
  int failures_ = 0;
};

// A value whose segments travel outside the connection. The server holds it until the requester's Ack arrives.
struct PendingOffer {
  Request request;
  Result result;
  std::vector<Bytes> by_ucx{};
  std::unique_ptr<Ucx::Transfer> transfer{};
};

// The state of one connection to the data port.
struct Requester {
  [[nodiscard]] Backoff& backoff(bulk::Channel channel) { return channel == bulk::Channel::shm ? shm : ucx; }

  std::shared_ptr<Connection> connection;
  bulk::Capabilities capabilities;
  Backoff shm;
  Backoff ucx;
  std::vector<Result> delivery;
  std::size_t delivery_bytes = 0;
  std::vector<Request> unsent;  // The requests whose values are in `delivery` or in the connection's backlog.
  std::map<std::uint64_t, PendingOffer> offers;
  // A sum of byte counters. Any change between two ticks shows that the requester is receiving.
  std::uint64_t progress = 0;
  Duration stalled_for{};
};

}  // namespace

class DataServer::State {
 public:
  State(EventLoop& loop, Transports& transports, const Settings& settings, ValueSource source, PushTarget pushes)
      : transports_{transports},
        source_{std::move(source)},
        pushes_{std::move(pushes)},
        stall_timeout_{settings.stall_timeout},
        queue_{settings.max_bytes_in_flight},
        timer_{loop, [this] { tick(); }},
        acceptor_{
            loop,
            {settings.host, settings.ports, settings.credentials, handshake_limit,
             "This is a weft worker's data port. The dashboard is at the scheduler.\n"},
            {.opened =
                 [this](Acceptor::Number number, std::shared_ptr<Connection> connection) {
                   connection->enable_keepalive(std::chrono::minutes{1});
                   requesters_[number].connection = std::move(connection);
                 },
             .frame = [this](Acceptor::Number number, Frame frame) { on_frame(number, std::move(frame)); },
             .drained = [this](Acceptor::Number number) { pump(number); },
             .closed = [this](Acceptor::Number number, const Connection::Ending&) { remove_requester(number); }}} {}

  ~State() {
    for (const auto& [number, requester] : requesters_) requester.connection->close();
  }

  [[nodiscard]] std::uint16_t port() const { return acceptor_.port(); }

  void deliver_together(const std::function<void()>& deliveries) {
    deferred_.emplace();
    deliveries();
    const std::set<Acceptor::Number> requesters = std::move(*deferred_);
    deferred_.reset();
    for (const Acceptor::Number number : requesters) pump(number);
  }

 private:
  void on_frame(Acceptor::Number number, Frame frame) {
    Requester& requester = requesters_.at(number);
    const wire::Envelope& envelope = decoder_.parse(std::move(frame));
    if (envelope.has_delivery()) return on_pushed(decoder_.delivery());
    if (envelope.has_fetch()) {
      enqueue(number, envelope.fetch());
    } else {
      bulk::Message message = bulk::parse_message(envelope);
      if (std::holds_alternative<bulk::Wakeup>(message)) return on_pushed({});
      if (const auto* request = std::get_if<bulk::RingRequest>(&message)) return offer_ring(number, *request);
      if (auto* capabilities = std::get_if<bulk::Capabilities>(&message))
        requester.capabilities = std::move(*capabilities);
      else if (const auto* ready = std::get_if<bulk::Ready>(&message))
        send_by_ucx(requester, *ready);
      else if (const auto* ack = std::get_if<bulk::Ack>(&message))
        on_ack(requester, *ack);
      else
        throw ProtocolError{"it sent a message that only a data port may send"};
    }
    pump(number);
  }

  void on_pushed(std::vector<Result> results) {
    decoder_.clear();
    for (const Result& result : results) {
      if (result.kind != Result::Kind::value || !result.value.blocks.empty() || !result.futures.empty())
        throw ProtocolError{"it pushed a result that cannot be pushed"};
    }
    if (pushes_.on_pushed) pushes_.on_pushed(std::move(results));
  }

  void offer_ring(Acceptor::Number number, const bulk::RingRequest& request) {
    if (pushes_.rings == nullptr || request.shm_domain.empty() || request.shm_domain != transports_.shm_domain())
      return;
    if (const std::optional<ShmHandle> ring = pushes_.rings->add_ring(number))
      requesters_.at(number).connection->send(bulk::frame_for(bulk::RingOffer{*ring}));
  }

  void enqueue(Acceptor::Number number, const wire::Fetch& fetch) {
    if (queue_.waiting(number) + fetch.ids_size() > max_waiting_per_requester)
      throw ProtocolError{"it asked for too many values at once"};
    TaskIds ids;
    for (const std::uint64_t id : fetch.ids()) ids.push_back(TaskId{id});
    const std::vector<std::uint64_t> sizes = source_.sizes(ids);
    for (std::size_t i = 0; i < ids.size(); ++i) queue_.add({number, ids[i], sizes[i]});
    if (!std::exchange(ticking_, true)) timer_.set(tick_interval);
  }

  // Sends what is ready for the requester, and then asks the value source for every request that the queue admits. The
  // source may deliver a value during that call, which calls `pump` again.
  void pump(Acceptor::Number number) try {
    if (std::exchange(pumping_, true)) return write(number);
    write(number);
    for (std::vector<Request> admitted = queue_.admit(); !admitted.empty(); admitted = queue_.admit()) {
      std::map<Acceptor::Number, TaskIds> wanted;
      for (const Request& request : admitted) {
        wanted[request.requester].push_back(request.id);
        supplying_.emplace(std::pair{request.requester, request.id}, request);
      }
      for (const auto& [each, ids] : wanted) {
        batching_ = each;
        source_.supply(ids, [this, requester = each](Result result) { on_supplied(requester, std::move(result)); });
        batching_.reset();
        write(each);
      }
    }
    pumping_ = false;
  } catch (const std::bad_alloc&) {
    // Fail the whole worker. A bad_alloc would close only this connection, and the other requesters would wait for ever
    // for the requests that were lost here.
    throw Error{std::string{"its data port has run "} + OutOfMemory{}.what()};
  }

  void write(Acceptor::Number number) {
    const auto found = requesters_.find(number);
    if (found == requesters_.end()) return;
    Requester& requester = found->second;
    if (number == batching_ && requester.delivery_bytes < bytes_per_delivery) return;
    if (!requester.delivery.empty())
      requester.connection->send(encoder_.delivery(std::exchange(requester.delivery, {})));
    requester.delivery_bytes = 0;
    if (requester.connection->backlog() != 0 || requester.unsent.empty()) return;
    requester.stalled_for = {};
    for (const Request& request : std::exchange(requester.unsent, {})) queue_.finish(request);
  }

  void on_supplied(Acceptor::Number number, Result result) {
    const auto entry = supplying_.extract({number, result.id});
    WEFT_CHECK(!entry.empty());
    std::vector<Bytes> unmoved;
    if (const auto found = requesters_.find(number);
        found != requesters_.end() && can_use_shm(found->second, entry.mapped())) {
      for (std::size_t i = 0; i <= result.value.blocks.size(); ++i) {
        if (const Bytes& segment = bulk::segment_at(result.value, i); is_private_mapping(segment))
          unmoved.push_back(segment);
      }
    }
    if (unmoved.empty()) return dispatch(entry.mapped(), std::move(result));
    transports_.prepare_shared_memory(
        std::move(unmoved),
        [this, request = entry.mapped(), held = std::move(result)]() mutable { dispatch(request, std::move(held)); });
  }

  [[nodiscard]] bool can_use_shm(const Requester& requester, const Request& request) const {
    const std::string& ours = transports_.shm_domain();
    return request.large() && !ours.empty() && requester.capabilities.shm_domain == ours && requester.shm.has_expired();
  }

  void dispatch(const Request& request, Result result) {
    const auto found = requesters_.find(request.requester);
    if (found == requesters_.end()) {
      queue_.finish(request);
    } else {
      transports_.count_sent(result.value.size());
      if (!request.large() || !offer(found->second, request, result))
        deliver(found->second, request, std::move(result));
    }
    if (deferred_)
      deferred_->insert(request.requester);
    else
      pump(request.requester);
  }

  static void deliver(Requester& requester, const Request& request, Result result) {
    requester.delivery_bytes += requester.delivery.emplace_back(std::move(result)).value.size();
    requester.unsent.push_back(request);
  }

  // Offers the value's large segments over shared memory or UCX. Returns false if no segment can use either.
  bool offer(Requester& requester, const Request& request, const Result& result) {
    const bool use_shm = can_use_shm(requester, request);
    const bool has_ucx =
        transports_.ucx() != nullptr && !requester.capabilities.ucx_address.empty() && requester.ucx.has_expired();
    if (!use_shm && !has_ucx) return false;
    bulk::Offer offer{++last_serial_, has_ucx ? transports_.ucx()->address() : "", {}};
    PendingOffer pending{request, result};
    std::vector<Result> rest{result};
    for (std::size_t i = 0; i <= result.value.blocks.size(); ++i) {
      Bytes& segment = bulk::segment_at(rest.front().value, i);
      const std::optional<ShmHandle> shm = use_shm ? export_to_shm(segment) : std::nullopt;
      if (segment.size() < Value::block_threshold || (!shm && !has_ucx)) continue;
      offer.segments.push_back({i, segment.size(), shm});
      if (!shm) pending.by_ucx.push_back(segment);
      segment = {};
    }
    if (offer.segments.empty()) return false;
    requester.offers.emplace(offer.serial, std::move(pending));
    requester.connection->queue(bulk::frame_for(offer));
    requester.connection->send(encoder_.delivery(rest));
    return true;
  }

  void send_by_ucx(Requester& requester, const bulk::Ready& ready) {
    const auto found = requester.offers.find(ready.serial);
    if (found == requester.offers.end() || found->second.by_ucx.empty() || requester.capabilities.ucx_address.empty())
      throw ProtocolError{"it is ready for something that it was not offered"};
    const auto done = [&requester, serial = ready.serial](const std::string& error) {
      requester.connection->send(bulk::frame_for(bulk::Sent{serial, error}));
    };
    found->second.transfer = transports_.ucx()->start(
        {true, requester.capabilities.ucx_address, ready.tag, std::exchange(found->second.by_ucx, {}), done});
  }

  void on_ack(Requester& requester, const bulk::Ack& ack) {
    auto entry = requester.offers.extract(ack.serial);
    if (!entry) throw ProtocolError{"it acknowledged something that it was not offered"};
    PendingOffer& pending = entry.mapped();
    requester.stalled_for = {};
    if (ack.failed) {
      requester.backoff(*ack.failed).record_failure();
      return deliver(requester, pending.request, std::move(pending.result));
    }

    queue_.finish(pending.request);
  }

  void remove_requester(Acceptor::Number number) {
    const auto entry = requesters_.extract(number);
    if (pushes_.rings != nullptr) pushes_.rings->remove_ring(number);
    for (const Request& request : entry.mapped().unsent) queue_.finish(request);
    for (const auto& [serial, pending] : entry.mapped().offers) queue_.finish(pending.request);
    queue_.drop(number);
    pump(number);
  }

  void tick() {
    std::vector<Acceptor::Number> stalled;
    for (auto& [number, requester] : requesters_) {
      if (!queue_.has_requests(number)) continue;
      if (requester.connection->backlog() == 0) requester.connection->send(bulk::frame_for(bulk::KeepAlive{}));
      std::uint64_t progress = requester.connection->backlog();
      for (const auto& [serial, pending] : requester.offers)
        progress += pending.transfer ? pending.transfer->bytes_moved() : 0;
      const bool waits_for_requester = !requester.unsent.empty() || !requester.offers.empty();
      requester.stalled_for = std::exchange(requester.progress, progress) == progress && waits_for_requester
                                  ? requester.stalled_for + tick_interval
                                  : Duration{};
      if (requester.stalled_for >= stall_timeout_ && queue_.blocks_others(number)) stalled.push_back(number);
    }
    for (const Acceptor::Number number : stalled) {
      Connection& connection = *requesters_.at(number).connection;
      log::warning("closing the data connection from {}, which has received nothing for {} while others wait.",
                   connection.peer_text(), format_duration(stall_timeout_));
      connection.close();
      remove_requester(number);
    }
    ticking_ = !queue_.empty();
    if (ticking_) timer_.set(tick_interval);
  }

  Transports& transports_;
  ValueSource source_;
  PushTarget pushes_;
  Duration stall_timeout_;
  ServingQueue queue_;
  // The requests that the value source has been asked for, and has not delivered yet.
  std::multimap<std::pair<Acceptor::Number, TaskId>, Request> supplying_;
  // The requester for which the value source is being called. Its small values are collected into one frame.
  std::optional<Acceptor::Number> batching_;
  // Set during `deliver_together`: the requesters that have values waiting to be sent.
  std::optional<std::set<Acceptor::Number>> deferred_;
  bool pumping_ = false;
  bool ticking_ = false;
  std::uint64_t last_serial_ = 0;
  Encoder encoder_;
  Decoder decoder_;
  std::map<Acceptor::Number, Requester> requesters_;
  Timer timer_;
  Acceptor acceptor_;
};

DataServer::DataServer(EventLoop& loop, Transports& transports, const Settings& settings, ValueSource source,
                       PushTarget pushes)
    : state_{std::make_unique<State>(loop, transports, settings, std::move(source), std::move(pushes))} {}

DataServer::~DataServer() = default;

std::uint16_t DataServer::port() const { return state_->port(); }

void DataServer::deliver_together(const std::function<void()>& deliveries) { state_->deliver_together(deliveries); }

}  // namespace weft::detail::transfer
