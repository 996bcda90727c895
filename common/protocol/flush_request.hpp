#pragma once

#include <wire.pb.h>

/// Before the scheduler describes a run for the last time, it asks workers and supervisors to send what they have been
/// holding back for a batch.
namespace weft::detail {

[[nodiscard]] inline wire::Envelope flush_request() {
  wire::Envelope envelope;
  envelope.mutable_control()->set_flush(true);
  return envelope;
}

[[nodiscard]] inline wire::Envelope flush_reply() {
  wire::Envelope envelope;
  envelope.set_flushed(true);
  return envelope;
}

}  // namespace weft::detail
