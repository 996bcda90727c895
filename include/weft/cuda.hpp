#pragma once

#include <cuda_runtime_api.h>

#include <limits>
#include <new>
#include <span>
#include <vector>

#include <weft/detail/device_bytes.hpp>
#include <weft/weft.hpp>

/// For tasks that are submitted with `gpus = 1`. Link weft::cuda.
namespace weft {

namespace this_task {

/// The task's own stream, on its worker's GPU. The task is done only once the stream is, so it need not synchronise,
/// and it fails if that work does, or if it leaves an error for `cudaGetLastError`, as a bad launch does. The same
/// holds for work on the default streams.
/// Throws Error except on the thread of a task with `gpus = 1`.
///
///     scale<<<blocks, 256, 0, weft::this_task::stream()>>>(values.data(), values.size());
[[nodiscard]] inline cudaStream_t stream() { return detail::task_stream(); }

}  // namespace this_task

/// An array on the GPU. As a task's result it stays there for the next task, unless it is evicted past
/// `--device-memory-limit`. Elsewhere, as in the client, its elements wait on the host until a GPU task asks for
/// `data()`. It can be moved but not copied, and is for one thread at a time.
template <class T>
class DeviceBuffer {
  static_assert(std::is_trivially_copyable_v<T>, "weft: a DeviceBuffer's elements must be trivially copyable.");

 public:
  using value_type = T;
  using IsWeftValue = void;  // Internal: not part of the API.

  DeviceBuffer() = default;
  /// Not zeroed. Throws Error outside a GPU task, or if the GPU is full.
  explicit DeviceBuffer(std::size_t count) : bytes_{size_of(count)} {}
  /// A copy of elements on the host. It works in any process.
  explicit DeviceBuffer(std::span<const T> host) : bytes_{host.data(), host.size_bytes()} {}

  [[nodiscard]] std::size_t size() const { return bytes_.size() / sizeof(T); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// A device pointer, for work on the task's stream or a default stream while this object lasts. Throws Error outside
  /// a GPU task.
  [[nodiscard]] const T* data() const { return static_cast<const T*>(bytes_.for_reading()); }
  /// The same, but another task's result is first copied on the GPU. Take inputs as `const&` to avoid that.
  [[nodiscard]] T* data() { return static_cast<T*>(bytes_.for_writing()); }

  /// Waits for the work that writes the elements, and copies them. It works in any process.
  /// Throws Error unless `host` has `size()` elements.
  void copy_to(std::span<T> host) const { bytes_.copy_to(host.data(), host.size_bytes()); }
  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> host(size());
    copy_to(host);
    return host;
  }

 private:
  friend detail::Access;

  static std::size_t size_of(std::size_t count) {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) throw std::bad_alloc{};
    return count * sizeof(T);
  }
  void encode(detail::Writer& out) const { bytes_.encode(out); }
  void decode(detail::Reader& in) { bytes_.decode(in, sizeof(T)); }

  detail::DeviceBytes bytes_;
};

namespace detail {

// A launch that is refused never reaches the stream. Only the CUDA runtime that made it knows, and a program and each
// of its libraries may have a static runtime of their own. Being hidden, these two exist once in each of them.
[[gnu::visibility("hidden")]] inline const char* take_last_runtime_error() {
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorName(error);
}
[[gnu::visibility("hidden")]] inline const bool runtime_errors_are_watched =
    watch_runtime_errors(&take_last_runtime_error);

}  // namespace detail
}  // namespace weft
