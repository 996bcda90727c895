#include "transfer/bulk.hpp"

#include <wire.pb.h>

#include <weft/detail/codec.hpp>
#include <weft/error.hpp>

#include "common/protocol/messages.hpp"

namespace weft::detail::transfer::bulk {

// Its texts are far too short to become blocks.
FrameParts frame_for(const Message& message) {
  Writer out;
  out(message);
  wire::Envelope envelope;
  envelope.set_bulk(std::string{out.finish().head.view()});
  return make_frame(envelope);
}

Message parse_message(const wire::Envelope& envelope) try {
  return decode<Message>({Value{Bytes{envelope.bulk()}}, {}});
} catch (const Error&) {
  throw ProtocolError{"it sent something other than values and news of them"};
}

}  // namespace weft::detail::transfer::bulk
