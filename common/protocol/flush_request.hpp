#pragma once

#include <wire.pb.h>

/// Before the scheduler describes a run for the last time, it asks workers and supervisors to send what they have been
/// holding back for a batch. The request is a Control of no kind. An empty Reply follows what they send.
namespace weft::detail {

[[nodiscard]] inline wire::Envelope flush_request() {
  wire::Envelope envelope;
  envelope.mutable_control();
  return envelope;
}

[[nodiscard]] inline bool is_flush_request(const wire::Control& control) {
  return control.kind_case() == wire::Control::KIND_NOT_SET;
}

[[nodiscard]] inline wire::Envelope flush_reply() {
  wire::Envelope envelope;
  envelope.mutable_reply();
  return envelope;
}

}  // namespace weft::detail
