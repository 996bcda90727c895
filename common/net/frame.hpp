#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <weft/detail/bytes.hpp>

namespace google::protobuf {
class MessageLite;
}

/// A frame is a protobuf message with raw attachments beside it. All numbers are little-endian:
///
///     u32 message size | u32 attachment count | u64 size of each attachment | message | attachments
namespace weft::detail {

struct FrameLimits {
  std::size_t message_bytes;
  std::size_t attachments;
  std::size_t attachment_bytes;
};
inline constexpr FrameLimits unauthenticated_limits{1024, 0, 0};
inline constexpr FrameLimits authenticated_limits{std::size_t{1} << 30, std::size_t{1} << 22, std::size_t{1} << 40};

/// A frame to be sent: its parts, in order.
using FrameParts = std::vector<Bytes>;

[[nodiscard]] FrameParts make_frame(const google::protobuf::MessageLite& message, std::vector<Bytes> attachments = {});

/// A frame that has arrived. `message` is valid until the reader is next used.
struct Frame {
  std::string_view message;
  std::vector<Bytes> attachments;
};

/// Cuts a byte stream into frames. Long attachments are read straight into their final memory.
/// The buffer grows with the bytes that arrive, not with the sizes that a peer claims.
class FrameReader {
 public:
  FrameLimits limits = unauthenticated_limits;

  /// Where the next bytes go. Call `next` until it gives nothing before asking again.
  [[nodiscard]] std::span<char> space();
  void filled(std::size_t count);

  /// The next whole frame. Throws ProtocolError for one that is past the limits.
  [[nodiscard]] std::optional<Frame> next();

  /// The next `count` bytes outside any frame, once they are there.
  [[nodiscard]] std::optional<std::string_view> raw(std::size_t count);

 private:
  [[nodiscard]] std::size_t buffered() const { return end_ - begin_; }
  bool read_message();
  bool read_attachments();
  [[nodiscard]] bool reading_directly() const;

  Bytes buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool was_full_ = false;

  std::string_view message_;
  Bytes kept_message_;  // The message of a frame whose attachments are still arriving.
  std::vector<std::uint64_t> sizes_;
  std::vector<Bytes> attachments_;
  std::size_t attachment_filled_ = 0;
};

}  // namespace weft::detail
