#include "worker/gpu/memory/copy_stream.hpp"

#include <algorithm>
#include <cstring>

namespace weft::detail::gpu {
namespace {

bool is_pinned(std::span<const std::byte> host) {
  unsigned flags = 0;
  return !host.empty() && driver().pinned_flags(&flags, host.data()) == cu::success;
}

}  // namespace

void CopyStream::upload(DeviceAddress to, std::span<const std::byte> from) {
  constexpr std::string_view action = "copying to the GPU";
  if (is_pinned(from)) {
    check(driver().copy_to_device(to, from.data(), from.size(), stream()), action);
    return check(driver().synchronize_stream(stream()), action);
  }
  try {
    for (std::size_t offset = 0; offset < from.size(); offset += staging_bytes) {
      Buffer& buffer = buffer_for(offset);
      const std::size_t size = std::min(staging_bytes, from.size() - offset);
      check(driver().synchronize_event(buffer.copied.get()), action);
      std::memcpy(buffer.bytes.get(), from.data() + offset, size);
      check(driver().copy_to_device(to + offset, buffer.bytes.get(), size, stream()), action);
      check(driver().record_event(buffer.copied.get(), stream()), action);
    }
  } catch (...) {
    driver().synchronize_stream(stream());
    throw;
  }
  check(driver().synchronize_stream(stream()), action);
}

void CopyStream::download(DeviceAddress from, std::span<std::byte> to) {
  constexpr std::string_view action = "copying from the GPU";
  if (is_pinned(to)) {
    check(driver().copy_to_host(to.data(), from, to.size(), stream()), action);
    return check(driver().synchronize_stream(stream()), action);
  }
  const auto size_at = [&](std::size_t offset) { return std::min(staging_bytes, to.size() - offset); };
  const auto start = [&](std::size_t offset) {
    if (offset >= to.size()) return;
    Buffer& buffer = buffer_for(offset);
    check(driver().copy_to_host(buffer.bytes.get(), from + offset, size_at(offset), stream()), action);
    check(driver().record_event(buffer.copied.get(), stream()), action);
  };
  try {
    start(0);
    for (std::size_t offset = 0; offset < to.size(); offset += staging_bytes) {
      start(offset + staging_bytes);
      Buffer& buffer = buffer_for(offset);
      check(driver().synchronize_event(buffer.copied.get()), action);
      std::memcpy(to.data() + offset, buffer.bytes.get(), size_at(offset));
    }
  } catch (...) {
    driver().synchronize_stream(stream());
    throw;
  }
}

}  // namespace weft::detail::gpu
