#include "client/session/reply_table.hpp"

#include <wire.pb.h>

namespace weft::detail::client {

ReplyTable::ReplyTable() = default;

ReplyTable::~ReplyTable() = default;

std::uint64_t ReplyTable::expect() { return replies_.try_emplace(++last_number_).first->first; }

void ReplyTable::on_reply(const wire::Reply& reply) {
  const auto found = replies_.find(reply.number());
  if (found != replies_.end()) found->second = std::make_unique<wire::Reply>(reply);
}

std::unique_ptr<wire::Reply> ReplyTable::take(std::uint64_t number) {
  return std::move(replies_.extract(number).mapped());
}

}  // namespace weft::detail::client
