#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "common/net/frame.hpp"

namespace weft::detail {
struct Report;
}

/// Code that reads bytes from other processes. Whatever they are, it must accept them or refuse them with its own
/// error: a crash or any other exception is a finding.
namespace fuzz {

struct Target {
  /// True if the input was accepted.
  bool (*run)(std::string_view input);
  /// Valid inputs, from which mutation starts.
  std::vector<std::string> (*samples)();
};

extern const Target framing;
extern const Target handshake;
extern const Target messages;
extern const Target values;

/// One message of an input of `messages`. Sender 0 is the client, peer 1, and senders 1 and 2 are the workers.
[[nodiscard]] std::string report_message(char sender, const weft::detail::Report& report);
/// The message that has a worker drain.
[[nodiscard]] inline std::string drain_message(char sender) { return {sender, '\0'}; }

inline std::string flattened(const weft::detail::FrameParts& parts) {
  std::string bytes;
  for (const weft::detail::Bytes& part : parts) bytes += part.view();
  return bytes;
}

/// Gives the reader at most `piece` bytes at a time, and calls `after_each`.
template <class Callback>
void feed(weft::detail::FrameReader& reader, std::string_view bytes, std::size_t piece, Callback after_each) {
  while (!bytes.empty()) {
    const std::span<char> space = reader.space();
    const std::size_t count = bytes.copy(space.data(), std::min(space.size(), piece));
    reader.filled(count);
    bytes.remove_prefix(count);
    after_each();
  }
}

}  // namespace fuzz
