#pragma once

#include <cstddef>
#include <memory>

#include <weft/detail/archive.hpp>

struct CUstream_st;

/// What <weft/cuda.hpp> calls in libweft, which itself links no CUDA library.
namespace weft::detail {

[[nodiscard]] WEFT_API CUstream_st* task_stream();

/// Clears the calling thread's last error of the CUDA runtime, and gives its name, or null if there was none.
using LastErrorTaker = const char* (*)();
WEFT_API bool watch_runtime_errors(LastErrorTaker take) noexcept;

/// A DeviceBuffer without its type.
class WEFT_API DeviceBytes {
 public:
  DeviceBytes() noexcept;
  explicit DeviceBytes(std::size_t size);
  DeviceBytes(const void* host, std::size_t size);
  DeviceBytes(DeviceBytes&&) noexcept;
  DeviceBytes& operator=(DeviceBytes&&) noexcept;
  ~DeviceBytes();

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] const void* for_reading() const;
  [[nodiscard]] void* for_writing();
  void copy_to(void* host, std::size_t size) const;

  void encode(Writer& out) const;
  void decode(Reader& in, std::size_t element_size);

 private:
  struct State;
  std::unique_ptr<State> state_;  // Null if there are no bytes.
};

}  // namespace weft::detail
