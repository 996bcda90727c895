#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/error.hpp>

// CUDA's own names for its opaque types, so that a Stream is a cudaStream_t.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUmemPoolHandle_st;
struct CUmod_st;
struct CUstream_st;

namespace weft::detail::gpu {

using Stream = CUstream_st*;
using DeviceAddress = unsigned long long;

/// The numbers from cuda.h that weft uses. They are part of the driver's ABI.
namespace cu {
inline constexpr int success = 0;
inline constexpr int out_of_memory = 2;
inline constexpr int stub_library = 34;
inline constexpr int needs_newer_driver = 36;
inline constexpr int no_device = 100;
inline constexpr int no_binary_for_gpu = 209;
inline constexpr int no_jit_compiler = 221;
inline constexpr int unsupported_ptx_version = 222;
inline constexpr int not_ready = 600;
inline constexpr int system_not_ready = 802;
inline constexpr int driver_mismatch = 803;
inline constexpr int compatibility_unsupported = 804;
inline constexpr int mps_connection_failed = 805;
inline constexpr int mps_server_not_ready = 807;
inline constexpr int mps_client_terminated = 810;

inline constexpr int attribute_multiprocessors = 16;
inline constexpr int attribute_compute_mode = 20;
inline constexpr int attribute_capability_major = 75;
inline constexpr int attribute_capability_minor = 76;
inline constexpr int attribute_has_pools = 115;
inline constexpr int mode_prohibited = 2;
inline constexpr int mode_exclusive_process = 3;
inline constexpr int pool_release_threshold = 4;
inline constexpr int pool_reserved_bytes = 5;
inline constexpr int pool_used_bytes = 7;
inline constexpr int capture_mode_relaxed = 2;
inline constexpr unsigned stream_default = 0;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_blocking_sync = 1;
inline constexpr unsigned event_without_timing = 2;
/// weft loads the driver's functions without the per-thread suffix, so a null stream means the legacy default stream.
inline constexpr Stream legacy_default_stream = nullptr;
}  // namespace cu

/// The driver's entry points: weft's name for each, its symbol in libcuda, and its parameters. All return a CUresult.
#define WEFT_DRIVER_CALLS(X)                                                                                          \
  X(init, cuInit, unsigned)                                                                                           \
  X(error_name, cuGetErrorName, int, const char**)                                                                    \
  X(error_string, cuGetErrorString, int, const char**)                                                                \
  X(device_count, cuDeviceGetCount, int*)                                                                             \
  X(device_at, cuDeviceGet, int*, int)                                                                                \
  X(device_name, cuDeviceGetName, char*, int, int)                                                                    \
  X(device_uuid, cuDeviceGetUuid_v2, void*, int)                                                                      \
  X(device_pci_bus_id, cuDeviceGetPCIBusId, char*, int, int)                                                          \
  X(device_memory, cuDeviceTotalMem_v2, std::size_t*, int)                                                            \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                                           \
  X(retain_context, cuDevicePrimaryCtxRetain, CUctx_st**, int)                                                        \
  X(release_context, cuDevicePrimaryCtxRelease_v2, int)                                                               \
  X(set_context, cuCtxSetCurrent, CUctx_st*)                                                                          \
  X(synchronize_context, cuCtxSynchronize, void)                                                                      \
  X(load_module, cuModuleLoadData, CUmod_st**, const void*)                                                           \
  X(unload_module, cuModuleUnload, CUmod_st*)                                                                         \
  X(find_kernel, cuModuleGetFunction, CUfunc_st**, CUmod_st*, const char*)                                            \
  X(launch, cuLaunchKernel, CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, \
    void**, void**)                                                                                                   \
  X(create_stream, cuStreamCreate, Stream*, unsigned)                                                                 \
  X(destroy_stream, cuStreamDestroy_v2, Stream)                                                                       \
  X(query_stream, cuStreamQuery, Stream)                                                                              \
  X(synchronize_stream, cuStreamSynchronize, Stream)                                                                  \
  X(wait_for_event, cuStreamWaitEvent, Stream, CUevent_st*, unsigned)                                                 \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)                                                   \
  X(create_event, cuEventCreate, CUevent_st**, unsigned)                                                              \
  X(destroy_event, cuEventDestroy_v2, CUevent_st*)                                                                    \
  X(record_event, cuEventRecord, CUevent_st*, Stream)                                                                 \
  X(query_event, cuEventQuery, CUevent_st*)                                                                           \
  X(synchronize_event, cuEventSynchronize, CUevent_st*)                                                               \
  X(memory_info, cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                         \
  X(allocate, cuMemAlloc_v2, DeviceAddress*, std::size_t)                                                             \
  X(free, cuMemFree_v2, DeviceAddress)                                                                                \
  X(allocate_pinned, cuMemHostAlloc, void**, std::size_t, unsigned)                                                   \
  X(pinned_flags, cuMemHostGetFlags, unsigned*, const void*)                                                          \
  X(free_pinned, cuMemFreeHost, void*)                                                                                \
  X(default_pool, cuDeviceGetDefaultMemPool, CUmemPoolHandle_st**, int)                                               \
  X(set_pool_attribute, cuMemPoolSetAttribute, CUmemPoolHandle_st*, int, void*)                                       \
  X(get_pool_attribute, cuMemPoolGetAttribute, CUmemPoolHandle_st*, int, void*)                                       \
  X(trim_pool, cuMemPoolTrimTo, CUmemPoolHandle_st*, std::size_t)                                                     \
  X(allocate_in_order, cuMemAllocFromPoolAsync, DeviceAddress*, std::size_t, CUmemPoolHandle_st*, Stream)             \
  X(free_in_order, cuMemFreeAsync, DeviceAddress, Stream)                                                             \
  X(set_bytes, cuMemsetD8Async, DeviceAddress, unsigned char, std::size_t, Stream)                                    \
  X(copy_to_device, cuMemcpyHtoDAsync_v2, DeviceAddress, const void*, std::size_t, Stream)                            \
  X(copy_on_device, cuMemcpyDtoDAsync_v2, DeviceAddress, DeviceAddress, std::size_t, Stream)                          \
  X(copy_to_host, cuMemcpyDtoHAsync_v2, void*, DeviceAddress, std::size_t, Stream)

/// The CUDA driver API, found at run time so that one build also runs where there is no driver.
struct Driver {
#define WEFT_DECLARE_CALL(name, symbol, ...) int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  WEFT_DRIVER_CALLS(WEFT_DECLARE_CALL)
#undef WEFT_DECLARE_CALL
  int version = 0;  ///< The newest CUDA that the driver supports, such as 12040 for 12.4.
};

/// This build cannot use any GPU on this node, however healthy. For example, the driver is missing or too old.
class DriverUnusable : public Error {
 public:
  using Error::Error;
};

/// A driver call failed.
class CudaError : public Error {
 public:
  CudaError(int code, bool sticky, const std::string& message) : Error{message}, code_{code}, sticky_{sticky} {}

  [[nodiscard]] int code() const { return code_; }
  /// Whether the context is lost, so that every later call fails too until the process is restarted.
  [[nodiscard]] bool sticky() const { return sticky_; }

 private:
  int code_;
  bool sticky_;
};

/// Whether the error comes from NVIDIA's Multi-Process Service, and so says nothing about the GPU.
[[nodiscard]] inline bool is_mps_error(int result) {
  return result >= cu::mps_connection_failed && result <= cu::mps_client_terminated;
}

/// Whether a driver may be installed. It initialises nothing, and takes microseconds where there is none.
[[nodiscard]] bool driver_may_exist();

/// Loads the driver on first use, without initialising it. Throws DriverUnusable.
[[nodiscard]] const Driver& driver();

/// Returns the exception for a failed call. `action` says what was being done, such as "creating a stream".
[[nodiscard]] CudaError cuda_error(int result, std::string_view action);

/// Throws CudaError unless `result` is success.
inline void check(int result, std::string_view action) {
  if (result != cu::success) throw cuda_error(result, action);
}

}  // namespace weft::detail::gpu
