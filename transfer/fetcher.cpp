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

namespace weft::detail {
namespace {

constexpr Duration inspection_interval = std::chrono::milliseconds{250};
// An unused connection is closed, and a failed address tried again, after this long.
constexpr Duration memory_span = std::chrono::seconds{60};
// A holder may ask for patience for as long as it likes, but after this long the user hears of it.
constexpr Duration silent_patience = std::chrono::seconds{60};

std::uint64_t random_tag() {
  const std::string digits = make_token();
  std::uint64_t tag = 0;
  std::from_chars(digits.data(), digits.data() + 2 * sizeof tag, tag, 16);
  return tag;
}

}  // namespace

class Fetcher::State {
 public:
  State(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_limit, Handlers handlers);
  ~State();

  void fetch(const std::vector<FetchOrder>& orders);

 private:
  // A value whose runs are coming by UCX.
  struct Arrival {
    Result result;
    std::unique_ptr<Ucx::Transfer> transfer;
    std::uint64_t bytes_seen = 0;
    int unfinished_ends = 0;
    Duration quiet{};
  };

  struct Source {
    std::string address;
    std::shared_ptr<Connection> connection{};  // Null while it is shunned after a failure.
    std::set<TaskId> awaited{};
    std::optional<bulk::Offer> offer{};  // For the next delivery.
    std::map<std::uint64_t, Arrival> arrivals{};
    Duration quiet{};
    Duration patience{};  // Since the last value.
    bool answered = false;
  };

  void dial(Source& source);
  void hear(Source& source, Frame frame);
  void take_up(Source& source, const bulk::Offer& offer, Result result);
  void conclude(Source& source, std::uint64_t serial, const std::string& error);
  void decline(Source& source, std::uint64_t serial, bulk::Way way, const std::string& reason);
  void hand_over(Source& source, std::vector<Result> results);
  void give_up(const std::string& address, const std::string& reason);
  void inspect();
  void inspect_arrivals(Source& source);

  EventLoop& loop_;
  Transports& transports_;
  Credentials credentials_;
  Duration stall_limit_;
  Handlers handlers_;
  Timer timer_;
  Decoder decoder_;
  std::map<std::string, Source> sources_;
};

Fetcher::State::State(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_limit,
                      Handlers handlers)
    : loop_{loop},
      transports_{transports},
      credentials_{std::move(credentials)},
      stall_limit_{stall_limit},
      handlers_{std::move(handlers)},
      timer_{loop, [this] { inspect(); }} {}

Fetcher::State::~State() {
  for (const auto& [address, source] : sources_) {
    if (source.connection) source.connection->close();
  }
}

void Fetcher::State::fetch(const std::vector<FetchOrder>& orders) {
  if (sources_.empty()) timer_.set(inspection_interval);
  std::map<Connection*, wire::Envelope> requests;
  TaskIds failed;
  for (const FetchOrder& order : orders) {
    const auto [entry, is_new] = sources_.try_emplace(*order.address);
    Source& source = entry->second;
    if (is_new) {
      source.address = entry->first;
      dial(source);
    }
    if (!source.connection) {
      failed.push_back(order.id);
      continue;
    }
    if (source.awaited.empty()) source.quiet = source.patience = {};
    source.awaited.insert(order.id);
    requests[source.connection.get()].mutable_fetch()->add_ids(number(order.id));
  }
  for (const auto& [connection, request] : requests) connection->send(make_frame(request));
  if (!failed.empty()) handlers_.failed(failed);
}

void Fetcher::State::dial(Source& source) {
  try {
    source.connection =
        Connection::dial(loop_, Address::parse(source.address), credentials_, stall_limit_,
                         {.frame = [this, &source](Frame frame) { hear(source, std::move(frame)); },
                          .closed = [this, address = source.address](
                                        const Connection::Ending& ending) { give_up(address, ending.reason); }});
  } catch (const Error& error) {
    return log::warning("{}", error.what());
  }
  const Ucx* ucx = transports_.ucx();
  source.connection->queue(
      bulk::frame_of(bulk::Greeting{transports_.shm_domain(), ucx != nullptr ? ucx->address() : ""}));
}

void Fetcher::State::hear(Source& source, Frame frame) {
  const wire::Envelope& envelope = decoder_.parse(std::move(frame));
  source.answered = true;
  if (envelope.has_delivery()) {
    std::vector<Result> results = decoder_.delivery();
    decoder_.clear();
    if (!source.offer) return hand_over(source, std::move(results));
    if (results.size() != 1) throw ProtocolError{"it made an offer for other than one value"};
    return take_up(source, *std::exchange(source.offer, std::nullopt), std::move(results.front()));
  }
  bulk::Message message = bulk::message_in(envelope);
  if (auto* offer = std::get_if<bulk::Offer>(&message))
    source.offer = std::move(*offer);
  else if (const auto* sent = std::get_if<bulk::Sent>(&message))
    conclude(source, sent->serial, sent->error.empty() ? "" : sent->error + ", at the sender");
  else if (!std::holds_alternative<bulk::Patience>(message))
    throw ProtocolError{"it spoke as a caller"};
}

void Fetcher::State::take_up(Source& source, const bulk::Offer& offer, Result result) {
  std::vector<Bytes> by_ucx;
  for (const bulk::Part& part : offer.parts) {
    if (part.position > result.value.blocks.size() || part.size < Value::block_threshold ||
        part.size > authenticated_limits.attachment_bytes ||
        (part.loan ? transports_.shm_domain().empty() : transports_.ucx() == nullptr || offer.ucx_address.empty()))
      throw ProtocolError{"it made an offer that cannot be taken up"};
    Bytes& run = bulk::run_at(result.value, part.position);
    try {
      run = part.loan ? borrow(*part.loan, part.size) : by_ucx.emplace_back(Bytes::uninitialized(part.size));
    } catch (const Error& error) {
      return decline(source, offer.serial, bulk::Way::loan, error.what());
    }
  }
  const std::uint64_t serial = offer.serial;
  Arrival& arrival = source.arrivals[serial];
  arrival.result = std::move(result);
  if (by_ucx.empty()) return conclude(source, serial, "");
  const std::uint64_t tag = random_tag();
  arrival.unfinished_ends = 2;
  arrival.transfer = transports_.ucx()->start(
      {false, offer.ucx_address, tag, std::move(by_ucx),
       [this, &source, serial](const std::string& error) { conclude(source, serial, error); }});
  source.connection->send(bulk::frame_of(bulk::Ready{serial, tag}));
}

void Fetcher::State::conclude(Source& source, std::uint64_t serial, const std::string& error) {
  const auto found = source.arrivals.find(serial);
  if (found == source.arrivals.end()) return;  // The other end has failed before.
  if (error.empty() && --found->second.unfinished_ends > 0) return;
  auto arrival = source.arrivals.extract(found);
  if (!error.empty()) return decline(source, serial, bulk::Way::ucx, "UCX: " + error);
  source.connection->send(bulk::frame_of(bulk::Receipt{serial, std::nullopt}));
  std::vector<Result> results;
  results.push_back(std::move(arrival.mapped().result));
  hand_over(source, std::move(results));
}

// The value then comes whole, into other memory than that which a late piece could still reach.
void Fetcher::State::decline(Source& source, std::uint64_t serial, bulk::Way way, const std::string& reason) {
  transports_.count_fallback(source.address, reason);
  source.connection->send(bulk::frame_of(bulk::Receipt{serial, way}));
}

void Fetcher::State::hand_over(Source& source, std::vector<Result> results) {
  source.patience = {};
  for (const Result& result : results) {
    source.awaited.erase(result.id);
    transports_.count_received(result.value.size());
  }
  handlers_.delivered(results);
}

void Fetcher::State::give_up(const std::string& address, const std::string& reason) {
  Source& source = sources_.at(address);
  std::exchange(source.connection, nullptr)->close();
  const TaskIds failed{source.awaited.begin(), source.awaited.end()};
  if (!failed.empty()) {
    log::warning("{} cannot fetch values from the worker at {}: {}. Asking the scheduler for them instead.",
                 host_name(), address, reason);
  }
  // A worker that used to answer has probably ended, and its successor may get the same port.
  if (source.answered)
    sources_.erase(address);
  else
    source = {address};
  handlers_.failed(failed);
}

void Fetcher::State::inspect() {
  std::vector<std::string> stalled;
  for (auto entry = sources_.begin(); entry != sources_.end();) {
    Source& source = entry->second;
    source.quiet =
        source.connection && source.connection->take_activity() ? Duration{} : source.quiet + inspection_interval;
    if (!source.awaited.empty() && source.quiet > stall_limit_) {
      stalled.push_back(entry->first);
    } else if (!source.awaited.empty()) {
      inspect_arrivals(source);
      source.patience += inspection_interval;
      if (source.patience == silent_patience) {
        log::warning("{} has waited {} for {} from the worker at {}, which is alive. Its disk or network is slow.",
                     host_name(), format_duration(silent_patience), counted(source.awaited.size(), "value"),
                     source.address);
      }
    }
    const bool forget = source.awaited.empty() && source.quiet > memory_span;
    if (forget && source.connection) source.connection->close();
    entry = forget ? sources_.erase(entry) : std::next(entry);
  }
  for (const std::string& address : stalled) give_up(address, "it sent nothing for " + format_duration(stall_limit_));
  if (!sources_.empty()) timer_.set(inspection_interval);
}

void Fetcher::State::inspect_arrivals(Source& source) {
  for (auto next = source.arrivals.begin(); next != source.arrivals.end();) {
    auto& [serial, arrival] = *next++;
    const std::uint64_t moved = arrival.transfer->bytes_moved();
    arrival.quiet =
        std::exchange(arrival.bytes_seen, moved) != moved ? Duration{} : arrival.quiet + inspection_interval;
    if (arrival.quiet > stall_limit_) conclude(source, serial, "nothing arrived for " + format_duration(stall_limit_));
  }
}

Fetcher::Fetcher(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_limit,
                 Handlers handlers)
    : state_{std::make_unique<State>(loop, transports, std::move(credentials), stall_limit, std::move(handlers))} {}

Fetcher::~Fetcher() = default;

void Fetcher::fetch(const std::vector<FetchOrder>& orders) { state_->fetch(orders); }

}  // namespace weft::detail
