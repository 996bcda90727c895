#include "transfer/bulk.hpp"

#include <transfer.pb.h>
#include <wire.pb.h>

#include "common/protocol/messages.hpp"

namespace weft::detail::transfer::bulk {
namespace {

using Wire = wire::BulkMessage;

constexpr const char* invalid_message = "it sent a message that is not part of the transfer protocol";

void encode_handle(const ShmHandle& handle, Wire::ShmHandle& out) {
  out.set_pid(handle.pid);
  out.set_fd(handle.descriptor);
  out.set_inode(handle.inode);
  out.set_generation(handle.generation);
}

ShmHandle decode_handle(const Wire::ShmHandle& in) { return {in.pid(), in.fd(), in.inode(), in.generation()}; }

void encode(const Capabilities& capabilities, Wire& out) {
  out.mutable_capabilities()->set_shm_domain(capabilities.shm_domain);
  out.mutable_capabilities()->set_ucx_address(capabilities.ucx_address);
}

void encode(const Offer& offer, Wire& out) {
  out.mutable_offer()->set_serial(offer.serial);
  out.mutable_offer()->set_ucx_address(offer.ucx_address);
  for (const Segment& segment : offer.segments) {
    Wire::Segment& row = *out.mutable_offer()->add_segments();
    row.set_position(segment.position);
    row.set_size(segment.size);
    if (segment.shm) encode_handle(*segment.shm, *row.mutable_shm());
  }
}

void encode(const Ready& ready, Wire& out) {
  out.mutable_ready()->set_serial(ready.serial);
  out.mutable_ready()->set_tag(ready.tag);
}

void encode(const Sent& sent, Wire& out) {
  out.mutable_sent()->set_serial(sent.serial);
  out.mutable_sent()->set_error(sent.error);
}

void encode(const Ack& ack, Wire& out) {
  out.mutable_ack()->set_serial(ack.serial);
  if (ack.failed)
    out.mutable_ack()->set_outcome(ack.failed == Channel::shm ? Wire::Ack::SHM_FAILED : Wire::Ack::UCX_FAILED);
}

void encode(const KeepAlive&, Wire& out) { out.set_keep_alive(true); }

void encode(const RingRequest& request, Wire& out) { out.set_ring_request(request.shm_domain); }

void encode(const RingOffer& offer, Wire& out) { encode_handle(offer.ring, *out.mutable_ring_offer()); }

void encode(const Wakeup&, Wire& out) { out.set_wakeup(true); }

Offer decode_offer(const Wire::Offer& in) {
  Offer offer{in.serial(), in.ucx_address(), {}};
  for (const Wire::Segment& row : in.segments()) {
    Segment& segment = offer.segments.emplace_back(Segment{row.position(), row.size(), std::nullopt});
    if (row.has_shm()) segment.shm = decode_handle(row.shm());
  }
  return offer;
}

Ack decode_ack(const Wire::Ack& in) {
  switch (in.outcome()) {
    case Wire::Ack::RECEIVED:
      return {in.serial(), std::nullopt};
    case Wire::Ack::SHM_FAILED:
      return {in.serial(), Channel::shm};
    case Wire::Ack::UCX_FAILED:
      return {in.serial(), Channel::ucx};
    default:
      throw ProtocolError{invalid_message};
  }
}

}  // namespace

FrameParts frame_for(const Message& message) {
  Wire out;
  std::visit([&](const auto& alternative) { encode(alternative, out); }, message);
  wire::Envelope envelope;
  envelope.set_bulk(out.SerializeAsString());
  return make_frame(envelope);
}

Message parse_message(const wire::Envelope& envelope) {
  Wire in;
  if (!in.ParseFromString(envelope.bulk())) throw ProtocolError{invalid_message};
  switch (in.kind_case()) {
    case Wire::kCapabilities:
      return Capabilities{in.capabilities().shm_domain(), in.capabilities().ucx_address()};
    case Wire::kOffer:
      return decode_offer(in.offer());
    case Wire::kReady:
      return Ready{in.ready().serial(), in.ready().tag()};
    case Wire::kSent:
      return Sent{in.sent().serial(), in.sent().error()};
    case Wire::kAck:
      return decode_ack(in.ack());
    case Wire::kKeepAlive:
      return KeepAlive{};
    case Wire::kRingRequest:
      return RingRequest{in.ring_request()};
    case Wire::kRingOffer:
      return RingOffer{decode_handle(in.ring_offer())};
    case Wire::kWakeup:
      return Wakeup{};
    case Wire::KIND_NOT_SET:
      break;
  }
  throw ProtocolError{invalid_message};
}

}  // namespace weft::detail::transfer::bulk
