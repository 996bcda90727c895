#include "common/net/acceptor.hpp"

#include "common/base/log.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_strangers = 16384;

}  // namespace

Acceptor::Acceptor(EventLoop& loop, Settings settings, Handlers handlers)
    : loop_{loop},
      settings_{std::move(settings)},
      handlers_{std::move(handlers)},
      listener_{
          loop,
          settings_.host,
          settings_.ports,
          {[this](FileDescriptor socket) { accept(std::move(socket)); }, [this] { return evict_oldest_stranger(); }}} {}

Acceptor::~Acceptor() {
  while (evict_oldest_stranger()) {
  }
}

bool Acceptor::evict_oldest_stranger() {
  if (strangers_.empty()) return false;
  strangers_.extract(strangers_.begin()).mapped()->close();
  return true;
}

void Acceptor::accept(FileDescriptor socket) {
  if (strangers_.size() == max_strangers) evict_oldest_stranger();
  const Number number = ++last_number_;
  const auto closed = [this, number](const Connection::Ending& ending) {
    const auto stranger = strangers_.extract(number);
    if (!stranger) return handlers_.closed(number, ending);
    if (!ending.misbehaved || Clock::now() < next_complaint_) return;
    next_complaint_ = Clock::now() + std::chrono::seconds{1};  // A stranger must not be able to fill the log.
    log::warning("refused a connection from {}: {}.", stranger.mapped()->peer_text(), ending.reason);
  };
  strangers_[number] = Connection::accept(
      loop_, std::move(socket), settings_.credentials, settings_.browser_hint, settings_.limit,
      {.opened = [this, number] { handlers_.opened(number, std::move(strangers_.extract(number).mapped())); },
       .frame = [this, number](Frame frame) { handlers_.frame(number, std::move(frame)); },
       .drained =
           [this, number] {
             if (!strangers_.contains(number)) handlers_.drained(number);
           },
       .closed = closed});
}

}  // namespace weft::detail
