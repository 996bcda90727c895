#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "worker/gpu/driver/context.hpp"

namespace weft::detail::gpu {

/// Copies between the host and the GPU. It has its own stream, so copies overlap the tasks' kernels. It has two pinned
/// staging buffers, so the host fills or empties one while the other is being transferred. One thread at a time may use
/// it, with the context current.
class CopyStream {
 public:
  static constexpr std::size_t staging_bytes = 4 << 20;

  [[nodiscard]] Stream stream() const { return stream_.get(); }

  /// `upload` and `download` leave the stream idle, even when they throw. Host memory that is already pinned is not
  /// staged.
  void upload(DeviceAddress to, std::span<const std::byte> from);
  void download(DeviceAddress from, std::span<std::byte> to);

 private:
  struct Buffer {
    PinnedBytes bytes = make_pinned(staging_bytes);
    Event copied = make_event();
  };

  Buffer& buffer_for(std::size_t offset) { return buffers_[offset / staging_bytes % buffers_.size()]; }

  OwnedStream stream_ = make_stream(cu::stream_non_blocking);
  std::array<Buffer, 2> buffers_;
};

}  // namespace weft::detail::gpu
