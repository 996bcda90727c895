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
namespace weft::detail::bulk {

enum class Way : std::uint8_t { loan, ucx };

/// The ways that the caller has. Without it, everything comes over the connection.
struct Greeting {
  std::string shm_domain;
  std::string ucx_address;

  void serialize(auto& archive) { archive(shm_domain, ucx_address); }
};

/// A run that the delivery leaves empty.
struct Part {
  std::uint64_t position = 0;  ///< As for `run_at`.
  std::uint64_t size = 0;
  std::optional<ShmHandle> loan;  ///< Without one, it comes by UCX.

  void serialize(auto& archive) { archive(position, size, loan); }
};

/// Precedes the delivery of one value. The port keeps that value until it has the receipt.
struct Offer {
  std::uint64_t serial = 0;
  std::string ucx_address;
  std::vector<Part> parts;

  void serialize(auto& archive) { archive(serial, ucx_address, parts); }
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

struct Receipt {
  std::uint64_t serial = 0;
  std::optional<Way> failed;

  void serialize(auto& archive) { archive(serial, failed); }
};

/// The values are on their way from a disk or a card, or wait for their turn.
struct Patience {
  void serialize(auto&) {}
};

using Message = std::variant<Greeting, Offer, Ready, Sent, Receipt, Patience>;

[[nodiscard]] FrameParts frame_of(const Message& message);
/// Throws ProtocolError.
[[nodiscard]] Message message_in(const wire::Envelope& envelope);

/// A value's head, then its blocks.
[[nodiscard]] inline Bytes& run_at(Value& value, std::size_t position) {
  return position == 0 ? value.head : value.blocks[position - 1];
}

}  // namespace weft::detail::bulk
