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

namespace weft::detail {
namespace {

// A frame is acted on only when it is whole, so values go in frames of about this size.
constexpr std::size_t bytes_per_delivery = std::size_t{1} << 20;
constexpr std::size_t max_waiting_per_caller = 65536;
constexpr Duration tick_interval = std::chrono::milliseconds{200};

using Ticket = ServingQueue::Ticket;

// A way that has failed is left alone for a minute, and for twice as long each further time.
class Suspension {
 public:
  [[nodiscard]] bool over() const { return Clock::now() >= until_; }
  void impose() {
    if (over()) until_ = Clock::now() + std::chrono::minutes{1 << std::min(failures_++, 8)};
  }

 private:
  Time until_{};
  int failures_ = 0;
};

// A value whose runs travel beside the connection, until its receipt comes.
struct Offered {
  Ticket ticket;
  Result result;
  std::vector<Bytes> by_ucx{};
  std::unique_ptr<Ucx::Transfer> transfer{};
};

struct Caller {
  [[nodiscard]] Suspension& suspension(bulk::Way way) { return way == bulk::Way::loan ? loans : ucx; }

  std::shared_ptr<Connection> connection;
  bulk::Greeting greeting;
  Suspension loans;
  Suspension ucx;
  std::vector<Result> delivery;
  std::size_t delivery_bytes = 0;
  std::vector<Ticket> leaving;  // In `delivery`, or in the connection's backlog.
  std::map<std::uint64_t, Offered> offers;
  std::uint64_t progress = 0;  // Any change means that it takes what it is given.
  Duration quiet{};
};

}  // namespace

class DataServer::State {
 public:
  State(EventLoop& loop, Transports& transports, const Settings& settings, Supplier supplier)
      : transports_{transports},
        supplier_{std::move(supplier)},
        stuck_limit_{settings.stuck_limit},
        queue_{settings.max_bytes_in_flight},
        timer_{loop, [this] { tick(); }},
        gate_{loop,
              {settings.host, settings.ports, settings.credentials, handshake_limit,
               "This is a weft worker's data port. The dashboard is at the scheduler.\n"},
              {.opened =
                   [this](Acceptor::Number number, std::shared_ptr<Connection> connection) {
                     connection->probe_peer(std::chrono::minutes{1});
                     callers_[number].connection = std::move(connection);
                   },
               .frame = [this](Acceptor::Number number, Frame frame) { hear(number, std::move(frame)); },
               .drained = [this](Acceptor::Number number) { proceed(number); },
               .closed = [this](Acceptor::Number number, const Connection::Ending&) { forget(number); }}} {}

  ~State() {
    for (const auto& [number, caller] : callers_) caller.connection->close();
  }

  [[nodiscard]] std::uint16_t port() const { return gate_.port(); }

  void deliver_together(const std::function<void()>& deliveries) {
    put_off_.emplace();
    deliveries();
    const std::set<Acceptor::Number> callers = std::move(*put_off_);
    put_off_.reset();
    for (const Acceptor::Number number : callers) proceed(number);
  }

 private:
  void hear(Acceptor::Number number, Frame frame) {
    Caller& caller = callers_.at(number);
    const wire::Envelope& envelope = decoder_.parse(std::move(frame));
    if (envelope.has_fetch()) {
      enqueue(number, envelope.fetch());
    } else {
      bulk::Message message = bulk::message_in(envelope);
      if (auto* greeting = std::get_if<bulk::Greeting>(&message))
        caller.greeting = std::move(*greeting);
      else if (const auto* ready = std::get_if<bulk::Ready>(&message))
        send_by_ucx(caller, *ready);
      else if (const auto* receipt = std::get_if<bulk::Receipt>(&message))
        settle(caller, *receipt);
      else
        throw ProtocolError{"it spoke as a data port"};
    }
    proceed(number);
  }

  void enqueue(Acceptor::Number number, const wire::Fetch& request) {
    if (queue_.waiting(number) + request.ids_size() > max_waiting_per_caller)
      throw ProtocolError{"it did not ask for a few values"};
    TaskIds ids;
    for (const std::uint64_t id : request.ids()) ids.push_back(TaskId{id});
    const std::vector<std::uint64_t> sizes = supplier_.sizes(ids);
    for (std::size_t i = 0; i < ids.size(); ++i) queue_.add({number, ids[i], sizes[i]});
    if (!std::exchange(ticking_, true)) timer_.set(tick_interval);
  }

  // Writes what is ready for that caller, and then fills whatever room there is. The supplier may answer from within.
  void proceed(Acceptor::Number number) try {
    if (std::exchange(proceeding_, true)) return write(number);
    write(number);
    for (std::vector<Ticket> tickets = queue_.admit(); !tickets.empty(); tickets = queue_.admit()) {
      std::map<Acceptor::Number, TaskIds> wanted;
      for (const Ticket& ticket : tickets) {
        wanted[ticket.caller].push_back(ticket.id);
        supplying_.emplace(std::pair{ticket.caller, ticket.id}, ticket);
      }
      for (const auto& [each, ids] : wanted) {
        batching_ = each;
        supplier_.supply(ids, [this, caller = each](Result result) { take(caller, std::move(result)); });
        batching_.reset();
        write(each);
      }
    }
    proceeding_ = false;
  } catch (const std::bad_alloc&) {
    // A connection would merely close, and the other callers would wait for ever for what was lost here.
    throw Error{std::string{"its data port has run "} + OutOfMemory{}.what()};
  }

  void write(Acceptor::Number number) {
    const auto found = callers_.find(number);
    if (found == callers_.end()) return;
    Caller& caller = found->second;
    if (number == batching_ && caller.delivery_bytes < bytes_per_delivery) return;
    if (!caller.delivery.empty()) caller.connection->send(encoder_.delivery(std::exchange(caller.delivery, {})));
    caller.delivery_bytes = 0;
    if (caller.connection->backlog() != 0 || caller.leaving.empty()) return;
    caller.quiet = {};
    for (const Ticket& ticket : std::exchange(caller.leaving, {})) queue_.finish(ticket);
  }

  void take(Acceptor::Number number, Result result) {
    const auto entry = supplying_.extract({number, result.id});
    WEFT_CHECK(!entry.empty());
    std::vector<Bytes> unmoved;
    if (const auto found = callers_.find(number); found != callers_.end() && borrows(found->second, entry.mapped())) {
      for (std::size_t i = 0; i <= result.value.blocks.size(); ++i) {
        if (const Bytes& run = bulk::run_at(result.value, i); is_private_mapping(run)) unmoved.push_back(run);
      }
    }
    if (unmoved.empty()) return dispatch(entry.mapped(), std::move(result));
    transports_.prepare_loans(std::move(unmoved), [this, ticket = entry.mapped(), held = std::move(result)]() mutable {
      dispatch(ticket, std::move(held));
    });
  }

  [[nodiscard]] bool borrows(const Caller& caller, const Ticket& ticket) const {
    const std::string& ours = transports_.shm_domain();
    return ticket.large() && !ours.empty() && caller.greeting.shm_domain == ours && caller.loans.over();
  }

  void dispatch(const Ticket& ticket, Result result) {
    const auto found = callers_.find(ticket.caller);
    if (found == callers_.end()) {
      queue_.finish(ticket);
    } else {
      transports_.count_sent(result.value.size());
      if (!ticket.large() || !offer(found->second, ticket, result)) deliver(found->second, ticket, std::move(result));
    }
    if (put_off_)
      put_off_->insert(ticket.caller);
    else
      proceed(ticket.caller);
  }

  static void deliver(Caller& caller, const Ticket& ticket, Result result) {
    caller.delivery_bytes += caller.delivery.emplace_back(std::move(result)).value.size();
    caller.leaving.push_back(ticket);
  }

  // False if no run of the value has a better way than the connection.
  bool offer(Caller& caller, const Ticket& ticket, const Result& result) {
    const bool lends = borrows(caller, ticket);
    const bool has_ucx = transports_.ucx() != nullptr && !caller.greeting.ucx_address.empty() && caller.ucx.over();
    if (!lends && !has_ucx) return false;
    bulk::Offer offer{++last_serial_, has_ucx ? transports_.ucx()->address() : "", {}};
    Offered offered{ticket, result};
    std::vector<Result> rest{result};
    for (std::size_t i = 0; i <= result.value.blocks.size(); ++i) {
      Bytes& run = bulk::run_at(rest.front().value, i);
      const std::optional<ShmHandle> loan = lends ? lend(run) : std::nullopt;
      if (run.size() < Value::block_threshold || (!loan && !has_ucx)) continue;
      offer.parts.push_back({i, run.size(), loan});
      if (!loan) offered.by_ucx.push_back(run);
      run = {};
    }
    if (offer.parts.empty()) return false;
    caller.offers.emplace(offer.serial, std::move(offered));
    caller.connection->queue(bulk::frame_of(offer));
    caller.connection->send(encoder_.delivery(rest));
    return true;
  }

  void send_by_ucx(Caller& caller, const bulk::Ready& ready) {
    const auto found = caller.offers.find(ready.serial);
    if (found == caller.offers.end() || found->second.by_ucx.empty() || caller.greeting.ucx_address.empty())
      throw ProtocolError{"it is ready for something that it was not offered"};
    const auto done = [&caller, serial = ready.serial](const std::string& error) {
      caller.connection->send(bulk::frame_of(bulk::Sent{serial, error}));
    };
    found->second.transfer = transports_.ucx()->start(
        {true, caller.greeting.ucx_address, ready.tag, std::exchange(found->second.by_ucx, {}), done});
  }

  void settle(Caller& caller, const bulk::Receipt& receipt) {
    auto entry = caller.offers.extract(receipt.serial);
    if (!entry) throw ProtocolError{"it sent a receipt for something that it was not offered"};
    Offered& offered = entry.mapped();
    caller.quiet = {};
    if (receipt.failed) {
      caller.suspension(*receipt.failed).impose();
      return deliver(caller, offered.ticket, std::move(offered.result));
    }

    queue_.finish(offered.ticket);
  }

  void forget(Acceptor::Number number) {
    const auto entry = callers_.extract(number);
    for (const Ticket& ticket : entry.mapped().leaving) queue_.finish(ticket);
    for (const auto& [serial, offered] : entry.mapped().offers) queue_.finish(offered.ticket);
    queue_.drop(number);
    proceed(number);
  }

  void tick() {
    std::vector<Acceptor::Number> stuck;
    for (auto& [number, caller] : callers_) {
      if (!queue_.owes(number)) continue;
      if (caller.connection->backlog() == 0) caller.connection->send(bulk::frame_of(bulk::Patience{}));
      std::uint64_t progress = caller.connection->backlog();
      for (const auto& [serial, offered] : caller.offers)
        progress += offered.transfer ? offered.transfer->bytes_moved() : 0;
      const bool at_fault = !caller.leaving.empty() || !caller.offers.empty();
      caller.quiet =
          std::exchange(caller.progress, progress) == progress && at_fault ? caller.quiet + tick_interval : Duration{};
      if (caller.quiet >= stuck_limit_ && queue_.holds_up_others(number)) stuck.push_back(number);
    }
    for (const Acceptor::Number number : stuck) {
      Connection& connection = *callers_.at(number).connection;
      log::warning("closing the data connection from {}, which has taken nothing for {} while others wait.",
                   connection.peer_text(), format_duration(stuck_limit_));
      connection.close();
      forget(number);
    }
    ticking_ = !queue_.empty();
    if (ticking_) timer_.set(tick_interval);
  }

  Transports& transports_;
  Supplier supplier_;
  Duration stuck_limit_;
  ServingQueue queue_;
  std::multimap<std::pair<Acceptor::Number, TaskId>, Ticket> supplying_;
  std::optional<Acceptor::Number> batching_;           // The supplier is at work for it, so its small values gather.
  std::optional<std::set<Acceptor::Number>> put_off_;  // Within `deliver_together`: who has been given something.
  bool proceeding_ = false;
  bool ticking_ = false;
  std::uint64_t last_serial_ = 0;
  Encoder encoder_;
  Decoder decoder_;
  std::map<Acceptor::Number, Caller> callers_;
  Timer timer_;
  Acceptor gate_;
};

DataServer::DataServer(EventLoop& loop, Transports& transports, const Settings& settings, Supplier supplier)
    : state_{std::make_unique<State>(loop, transports, settings, std::move(supplier))} {}

DataServer::~DataServer() = default;

std::uint16_t DataServer::port() const { return state_->port(); }

void DataServer::deliver_together(const std::function<void()>& deliveries) { state_->deliver_together(deliveries); }

}  // namespace weft::detail
