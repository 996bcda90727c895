#include "client/session/outbox.hpp"

#include <utility>

#include "common/preview/schema_table.hpp"

namespace weft::detail::client {

void Outbox::announce(const Function& function) {
  if (std::exchange(last_announced_, &function) != &function && announced_.insert(&function).second) {
    report_.functions.push_back({function.id, function.name, encode_schema(function.schema)});
  }
}

void Outbox::add_fetch(FetchOrder order) {
  fetches_.push_back(std::move(order));
  has_commands_ = true;
}

Time Outbox::tick(Time now) {
  if (!report_.empty()) flush();
  ticking_ = std::exchange(tick_armed_, false);
  return ticking_ ? now + tick_interval : never;
}

Outbox::Commands Outbox::take_commands() {
  has_commands_ = false;
  return {std::exchange(send_report_, false), std::exchange(start_ticking_, false), std::exchange(fetches_, {})};
}

void Outbox::discard() {
  report_.clear();
  fetches_.clear();
}

}  // namespace weft::detail::client
