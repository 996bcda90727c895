#pragma once

#include <memory>
#include <vector>

#include "common/net/frame.hpp"
#include "common/protocol/messages.hpp"

namespace weft::wire {
class Envelope;
class ResourceSet;
}  // namespace weft::wire

namespace weft::detail {

/// Turns batches into frames. It reuses one protobuf message, so it is for one thread at a time.
class Encoder {
 public:
  Encoder();
  ~Encoder();

  [[nodiscard]] FrameParts report(const Report& report);
  [[nodiscard]] FrameParts orders(const Orders& orders);
  [[nodiscard]] FrameParts delivery(const std::vector<Result>& results);

 private:
  struct Messages;
  std::unique_ptr<Messages> messages_;
};

/// Turns frames into batches. Anything malformed gives ProtocolError. The results are valid until the next `parse`.
class Decoder {
 public:
  Decoder();
  ~Decoder();

  const wire::Envelope& parse(Frame frame);

  // The parsed frame's batch, whose rows the caller may move from.
  [[nodiscard]] Report& report();
  [[nodiscard]] Orders& orders();
  [[nodiscard]] std::vector<Result> delivery();

  /// Releases the frame's attachments, which may be large.
  void clear();

 private:
  struct Messages;
  std::unique_ptr<Messages> messages_;
  std::vector<Bytes> attachments_;
  Report report_;
  Orders orders_;
};

void encode_needs(const ResourceSet& needs, wire::ResourceSet& out);
[[nodiscard]] ResourceSet decode_needs(const wire::ResourceSet& in);

}  // namespace weft::detail
