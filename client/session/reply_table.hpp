#pragma once

#include <cstdint>
#include <map>
#include <memory>

namespace weft::wire {
class Reply;
}  // namespace weft::wire

namespace weft::detail::client {

/// Matches the scheduler's replies to the requests that this process still waits for. The session's lock guards it.
class ReplyTable {
 public:
  ReplyTable();
  ~ReplyTable();

  /// Returns the number for a new request, which its reply will repeat.
  [[nodiscard]] std::uint64_t expect();
  /// Keeps the reply, unless its request has been given up.
  void on_reply(const wire::Reply& reply);
  [[nodiscard]] bool has_reply(std::uint64_t number) const { return replies_.at(number) != nullptr; }
  /// Ends the request. Returns null if no reply has come.
  [[nodiscard]] std::unique_ptr<wire::Reply> take(std::uint64_t number);

 private:
  std::map<std::uint64_t, std::unique_ptr<wire::Reply>> replies_;  // By request number. Null until answered.
  std::uint64_t last_number_ = 0;
};

}  // namespace weft::detail::client
