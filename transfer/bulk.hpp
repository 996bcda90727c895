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

/// The control messages for bulk transfers. A value consists of segments: its head and its blocks. Large segments may
/// travel over shared memory or UCX, while these messages use the authenticated connection to the data port.
///
///     requester  Capabilities, Fetch           Ready (only for UCX)           Ack
///     data port                Offer, Delivery                segments, Sent      Delivery again, after a failure
///
/// A worker that pushes results has a connection of its own:
///
///     sender     RingRequest (only with shared memory)            Delivery, or Wakeup after it has written to the ring
///     data port                                        RingOffer
namespace weft::detail::transfer::bulk {

/// How a segment travels outside the connection.
enum class Channel : std::uint8_t { shm, ucx };

/// The channels that the requester can use. Without this message, everything is sent over the connection.
struct Capabilities {
  std::string shm_domain;
  std::string ucx_address;
};

/// Describes a segment that the Delivery leaves empty.
struct Segment {
  std::uint64_t position = 0;  ///< As in `segment_at`.
  std::uint64_t size = 0;
  std::optional<ShmHandle> shm;  ///< Empty if the segment comes over UCX.
};

/// Precedes the Delivery of one value. The data port holds that value until the Ack arrives.
struct Offer {
  std::uint64_t serial = 0;  ///< Identifies the offer in the later messages.
  std::string ucx_address;
  std::vector<Segment> segments;
};

/// The requester is ready to receive the offered segments over UCX.
struct Ready {
  std::uint64_t serial = 0;
  std::uint64_t tag = 0;  ///< Random, so that a message from an unauthenticated process cannot pass for a segment.
};

/// The outcome of the data port's UCX send. Until the requester has this, it may have read memory that the data port
/// had already released.
struct Sent {
  std::uint64_t serial = 0;
  std::string error;  ///< Empty on success.
};

/// The requester has finished with an offer.
struct Ack {
  std::uint64_t serial = 0;
  std::optional<Channel> failed;  ///< If set, the value must be sent again over the connection.
};

/// The data port is alive, but the requested values are queued, or are still being read from a disk or a GPU.
struct KeepAlive {};

/// Asks for a PushRing. A data port that cannot share memory with the sender does not answer.
struct RingRequest {
  std::string shm_domain;
};

struct RingOffer {
  ShmHandle ring;
};

/// The ring has results, and its reader had asked to be told.
struct Wakeup {};

using Message = std::variant<Capabilities, Offer, Ready, Sent, Ack, KeepAlive, RingRequest, RingOffer, Wakeup>;

[[nodiscard]] FrameParts frame_for(const Message& message);
/// Throws ProtocolError unless the envelope holds a valid message.
[[nodiscard]] Message parse_message(const wire::Envelope& envelope);

/// Returns the value's head for position 0, and its blocks for the positions from 1.
[[nodiscard]] inline Bytes& segment_at(Value& value, std::size_t position) {
  return position == 0 ? value.head : value.blocks[position - 1];
}

}  // namespace weft::detail::transfer::bulk
