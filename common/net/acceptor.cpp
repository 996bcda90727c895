#include "common/net/acceptor.hpp"

#include "common/base/log.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_unauthenticated = 16384;

}  // namespace

Acceptor::Acceptor(EventLoop& loop, Settings settings, Handlers handlers)
    : loop_{loop},
      settings_{std::move(settings)},
      handlers_{std::move(handlers)},
      listener_{loop,
                settings_.host,
                settings_.ports,
                {[this](FileDescriptor socket) { accept(std::move(socket)); },
                 [this] { return evict_oldest_unauthenticated(); }}} {}

Acceptor::~Acceptor() {
  while (evict_oldest_unauthenticated()) {
  }
}

bool Acceptor::evict_oldest_unauthenticated() {
  if (unauthenticated_.empty()) return false;
  unauthenticated_.extract(unauthenticated_.begin()).mapped()->close();
  return true;
}

void Acceptor::accept(FileDescriptor socket) {
  if (unauthenticated_.size() == max_unauthenticated) evict_oldest_unauthenticated();
  const Number number = ++last_number_;
  const auto closed = [this, number](const Connection::Ending& ending) {
    const auto pending = unauthenticated_.extract(number);
    if (!pending) return handlers_.closed(number, ending);
    if (!ending.misbehaved || Clock::now() < next_warning_) return;
    // An unauthenticated peer must not be able to fill the log.
    next_warning_ = Clock::now() + std::chrono::seconds{1};
    log::warning("refused a connection from {}: {}.", pending.mapped()->peer_text(), ending.reason);
  };
  unauthenticated_[number] = Connection::accept(
      loop_, std::move(socket), settings_.credentials, settings_.browser_hint, settings_.limit,
      {.opened = [this, number] { handlers_.opened(number, std::move(unauthenticated_.extract(number).mapped())); },
       .frame = [this, number](Frame frame) { handlers_.frame(number, std::move(frame)); },
       .drained =
           [this, number] {
             if (!unauthenticated_.contains(number)) handlers_.drained(number);
           },
       .closed = closed});
}

}  // namespace weft::detail
