#pragma once

#include <memory>

#include <weft/detail/bytes.hpp>

namespace weft::detail {

/// Bytes that are not in this process's memory, such as those on a GPU.
class DeviceStorage {
 public:
  virtual ~DeviceStorage() = default;

  /// Copies the bytes to this process's memory. It blocks for as long as that takes, and throws Error.
  [[nodiscard]] virtual Bytes copy_to_host() const = 0;
};

/// A placeholder block for `size` bytes of device memory, so that a Value can refer to them without a field of its own.
/// The block has the right size, but its data must not be read. Only a stored result has such blocks, and they never
/// leave their worker.
[[nodiscard]] Bytes placeholder_for(std::unique_ptr<DeviceStorage> storage, std::size_t size);

/// The storage behind a placeholder. Null for ordinary bytes.
[[nodiscard]] const DeviceStorage* device_storage_of(const Bytes& bytes);

[[nodiscard]] bool has_device_blocks(const Value& value);

}  // namespace weft::detail
