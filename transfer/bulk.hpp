#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/memory/shared_pages.hpp"
#include "common/net/frame.hpp"

namespace weft::wire {
class Envelope;
}

/// What a data port and its caller say, on their authenticated connection, about runs that travel beside it.
///
///     caller  Greeting, Fetch         Ready, if UCX is to be used         Receipt
///     port               Offer, Delivery                 the runs, Sent            Delivery again, after a failure
namespace weft::detail::transfer::bulk {

enum class Channel : std::uint8_t { shm, ucx };

/// The ways that the caller has. Without it, everything comes over the connection.
struct Capabilities {
  std::string shm_domain;
  std::string ucx_address;

  void serialize(auto& archive) { archive(shm_domain, ucx_address); }
};

/// A run that the delivery leaves empty.
struct Segment {
  std::uint64_t position = 0;  ///< As for `run_at`.
  std::uint64_t size = 0;
  std::optional<ShmHandle> shm;  ///< Without one, it comes by UCX.

  void serialize(auto& archive) { archive(position, size, shm); }
};

/// Precedes the delivery of one value. The port keeps that value until it has the receipt.
struct Offer {
  std::uint64_t serial = 0;
  std::string ucx_address;
  std::vector<Segment> segments;

  void serialize(auto& archive) { archive(serial, ucx_address, segments); }
};

struct Ready {
  std::uint64_t serial = 0;
  std::uint64_t tag = 0;  ///< Random, so that no stranger's message is taken for the runs.

  void serialize(auto& archive) { archive(serial, tag); }
};

/// How the port's UCX has fared. Without its word, the caller might have read memory that the port had given up.
struct Sent {
  std::uint64_t serial = 0;
  std::string error;  ///< Empty for success.

  void serialize(auto& archive) { archive(serial, error); }
};

struct Ack {
  std::uint64_t serial = 0;
  std::optional<Channel> failed;

  void serialize(auto& archive) { archive(serial, failed); }
};

/// The values are on their way from a disk or a GPU, or wait for their turn.
struct KeepAlive {
  void serialize(auto&) {}
};

using Message = std::variant<Capabilities, Offer, Ready, Sent, Ack, KeepAlive>;

[[nodiscard]] FrameParts frame_for(const Message& message);
/// Throws ProtocolError.
[[nodiscard]] Message parse_message(const wire::Envelope& envelope);

/// A value's head, then its blocks.
[[nodiscard]] inline Bytes& segment_at(Value& value, std::size_t position) {
  return position == 0 ? value.head : value.blocks[position - 1];
}

}  // namespace weft::detail::transfer::bulk
