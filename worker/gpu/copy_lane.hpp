#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "worker/gpu/context.hpp"

namespace weft::detail::gpu {

/// A stream that only copies, so it runs beside the tasks' kernels, and two pinned buffers, so the host works on one
/// piece while the next is on the bus. For one thread at a time, inside the context.
class CopyLane {
 public:
  static constexpr std::size_t piece_bytes = 4 << 20;

  [[nodiscard]] Stream stream() const { return stream_.get(); }

  /// Both leave the stream idle, even when they throw. Host memory that is pinned already is not staged.
  void upload(DeviceAddress to, std::span<const std::byte> from);
  void download(DeviceAddress from, std::span<std::byte> to);

 private:
  struct Buffer {
    PinnedBytes bytes = make_pinned(piece_bytes);
    Event copied = make_event();
  };

  Buffer& buffer_for(std::size_t offset) { return buffers_[offset / piece_bytes % buffers_.size()]; }

  OwnedStream stream_ = make_stream(cu::stream_non_blocking);
  std::array<Buffer, 2> buffers_;
};

}  // namespace weft::detail::gpu
