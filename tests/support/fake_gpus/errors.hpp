#pragma once

#include <array>
#include "common/os/limits.hpp"

namespace fake {

/// The driver and the runtime give these errors the same numbers.
struct ErrorText {
  int code;
  const char* driver_name;
  const char* runtime_name;
  const char* words;
};

inline const ErrorText* error_text(int code) {
  static constexpr std::array<ErrorText, 16> texts{{
      {0, "CUDA_SUCCESS", "cudaSuccess", "no error"},
      {1, "CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue", "invalid argument"},
      {2, "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "out of memory"},
      {3, "CUDA_ERROR_NOT_INITIALIZED", "cudaErrorInitializationError", "initialization error"},
      {9, nullptr, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
      {35, nullptr, "cudaErrorInsufficientDriver", "CUDA driver version is insufficient for CUDA runtime version"},
      {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "cudaErrorDevicesUnavailable",
       "CUDA-capable device(s) is/are busy or unavailable"},
      {100, "CUDA_ERROR_NO_DEVICE", "cudaErrorNoDevice", "no CUDA-capable device is detected"},
      {101, "CUDA_ERROR_INVALID_DEVICE", "cudaErrorInvalidDevice", "invalid device ordinal"},
      {201, "CUDA_ERROR_INVALID_CONTEXT", "cudaErrorDeviceUninitialized", "invalid device context"},
      {400, "CUDA_ERROR_INVALID_HANDLE", "cudaErrorInvalidResourceHandle", "invalid resource handle"},
      {600, "CUDA_ERROR_NOT_READY", "cudaErrorNotReady", "device not ready"},
      {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "cudaErrorIllegalAddress", "an illegal memory access was encountered"},
      {719, "CUDA_ERROR_LAUNCH_FAILED", "cudaErrorLaunchFailure", "unspecified launch failure"},
      {801, "CUDA_ERROR_NOT_SUPPORTED", "cudaErrorNotSupported", "operation not supported"},
      {999, "CUDA_ERROR_UNKNOWN", "cudaErrorUnknown", "unknown error"},
  }};
  for (const ErrorText& text : texts) {
    if (text.code == code) return &text;
  }
  return nullptr;
}

}  // namespace fake
