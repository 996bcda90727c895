#include "client/session/reply_table.hpp"

#include <wire.pb.h>

#include "tests/support/catch.hpp"

TEST_CASE("ReplyTable: a reply reaches its own request, and a late one is dropped") {
  weft::detail::client::ReplyTable replies;
  const std::uint64_t given_up = replies.expect();
  const std::uint64_t answered = replies.expect();
  const std::uint64_t unanswered = replies.expect();
  CHECK(replies.take(given_up) == nullptr);
  for (const std::uint64_t number : {given_up, answered}) {
    weft::wire::Reply reply;
    reply.set_number(number);
    replies.on_reply(reply);
  }
  CHECK_FALSE(replies.has_reply(unanswered));
  REQUIRE(replies.has_reply(answered));
  CHECK(replies.take(answered)->number() == answered);
}
