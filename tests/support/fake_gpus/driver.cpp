// The stand-in for libcuda.so.1. cuda.h gives each function its C linkage and its versioned name.
#include <cuda.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <list>
#include <string_view>

#include "common/os/limits.hpp"
#include "tests/support/fake_gpus/engine.hpp"
#include "tests/support/fake_gpus/errors.hpp"
#include "tests/support/fake_gpus/host_module.hpp"
#include "tests/support/fake_gpus/kernels.hpp"
#include "tests/support/fake_gpus/memory.hpp"

using fake::Space;

struct CUmod_st {
  std::string_view image;
  std::unique_ptr<fake::HostModule> host_code{};
  std::list<CUfunc_st> kernels{};
};

namespace {

std::atomic<bool> initialised = false;

void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

CUresult check(CUdevice device) {
  if (!initialised) return CUDA_ERROR_NOT_INITIALIZED;
  return device >= 0 && device < static_cast<int>(fake::devices().size()) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

template <class Answer>
CUresult ask(CUdevice device, Answer answer) {
  if (const CUresult failure = check(device)) return failure;
  answer(*fake::devices()[device]);
  return CUDA_SUCCESS;
}

bool has_pools() { return fake::option("NO_POOLS").empty(); }

}  // namespace

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (fake::devices().empty()) return CUDA_ERROR_NO_DEVICE;
  for (const fake::Gpu* gpu : fake::devices()) {
    if (!initialised && gpu->fault() == fake::Fault::no_start) return CUDA_ERROR_UNKNOWN;
  }
  initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = fake::driver_version();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  const fake::ErrorText* text = fake::error_text(error);
  *name = text ? text->driver_name : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** words) {
  const fake::ErrorText* text = fake::error_text(error);
  *words = text ? text->words : nullptr;
  return *words ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  return ask(0, [&](const fake::Gpu&) { *count = static_cast<int>(fake::devices().size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return ask(ordinal, [&](const fake::Gpu&) { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return ask(device, [&](const fake::Gpu& gpu) { std::snprintf(name, size, "%s", gpu.name().c_str()); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return ask(device,
             [&](const fake::Gpu& gpu) { std::memcpy(uuid->bytes, gpu.uuid_bytes().data(), sizeof uuid->bytes); });
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  return ask(device, [&](const fake::Gpu& gpu) { std::snprintf(id, size, "%s", gpu.pci_bus_id().c_str()); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return ask(device, [&](const fake::Gpu& gpu) { *bytes = gpu.memory_bytes; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (const CUresult failure = check(device)) return failure;
  const fake::Gpu& gpu = *fake::devices()[device];
  const std::initializer_list<std::pair<CUdevice_attribute, unsigned>> values{
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, gpu.domain},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, gpu.bus},
      {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, gpu.device},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, has_pools()},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE,
       fake::option("EXCLUSIVE").empty() ? CU_COMPUTEMODE_DEFAULT : CU_COMPUTEMODE_EXCLUSIVE_PROCESS}};
  for (const auto& [known, answer] : values) {
    if (known != attribute) continue;
    *value = static_cast<int>(answer);
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (const CUresult failure = check(device)) return failure;
  if (const CUresult failure = fake::devices()[device]->mps_error()) return failure;
  if (const CUresult failure = fake::retain(fake::primary(device))) return failure;
  *context = fake::primary(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  if (const CUresult failure = check(device)) return failure;
  return fake::release(fake::primary(device));
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return ask(0, [&](const fake::Gpu&) { fake::current() = context; });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return ask(0, [&](const fake::Gpu&) { *context = fake::current(); });
}

CUresult cuCtxSynchronize() { return fake::synchronize_context(); }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (const CUresult failure = fake::status()) return failure;
  fake::ImageHeader header{};
  std::memcpy(&header, image, sizeof header);
  const std::string_view whole{static_cast<const char*>(image), header.bytes + header.payload_bytes};
  if (header.magic == 0xba55ed50)
    *module = new CUmod_st{whole};
  else if (header.magic == fake::host_image_magic)
    *module = new CUmod_st{{}, std::make_unique<fake::HostModule>(whole.substr(header.bytes))};
  else
    return CUDA_ERROR_INVALID_IMAGE;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  delete module;
  return fake::status();
}

CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule module, const char* name) {
  if (const CUresult failure = fake::status()) return failure;
  // A kernel name that is not in the compiled image fails here, as it would on a real GPU.
  if (module->host_code ? !module->host_code->has(name) : module->image.find(name) == std::string_view::npos)
    return CUDA_ERROR_NOT_FOUND;
  if (std::string_view{name} == "weft_check_pattern") fake::current()->gpu->count_health_check();
  *kernel = &module->kernels.emplace_back(CUfunc_st{name, module->host_code.get()});
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned, CUstream stream, void** arguments, void**) {
  return fake::launch(kernel, std::uint64_t{grid_x} * grid_y * grid_z, std::uint64_t{block_x} * block_y * block_z,
                      arguments, stream);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return fake::enqueue(stream, [=] {
    function(data);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return fake::create_stream(stream, (flags & CU_STREAM_NON_BLOCKING) == 0);
}
CUresult cuStreamDestroy(CUstream stream) { return fake::destroy_stream(stream); }
CUresult cuStreamQuery(CUstream stream) { return fake::synchronize_stream(stream, false); }
CUresult cuStreamSynchronize(CUstream stream) { return fake::synchronize_stream(stream, true); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return event ? fake::enqueue(stream, {}, fake::marker_of(event)) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode own = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(*mode, own);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  if (const CUresult failure = fake::status()) return failure;
  *event = new CUevent_st{.timed = (flags & CU_EVENT_DISABLE_TIMING) == 0};
  return CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent event) {
  delete event;
  return fake::status();
}
CUresult cuEventRecord(CUevent event, CUstream stream) { return fake::record(event, stream); }
CUresult cuEventQuery(CUevent event) { return fake::wait_for(fake::marker_of(event), false); }
CUresult cuEventSynchronize(CUevent event) { return fake::wait_for(fake::marker_of(event), true); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  for (CUevent event : {start, end}) {
    if (!event || !event->time) return CUDA_ERROR_INVALID_HANDLE;
    if (const CUresult failure = cuEventQuery(event)) return failure;
  }
  *milliseconds = std::chrono::duration<float, std::milli>{*end->time - *start->time}.count();
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  if (const CUresult failure = fake::status()) return failure;
  *total = fake::current()->gpu->memory_bytes;
  *free = *total - fake::current()->allocated;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  void* start = nullptr;
  const CUresult result = fake::allocate(&start, bytes, Space::device);
  *address = reinterpret_cast<CUdeviceptr>(start);
  return result;
}
CUresult cuMemFree(CUdeviceptr address) { return fake::deallocate(pointer(address), Space::device); }
CUresult cuMemHostAlloc(void** start, size_t bytes, unsigned) { return fake::allocate(start, bytes, Space::pinned); }
CUresult cuMemHostGetFlags(unsigned* flags, void* start) {
  *flags = 0;
  return fake::space_of(start, 1) == Space::pinned ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemFreeHost(void* start) { return fake::deallocate(start, Space::pinned); }

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  if (!has_pools()) return CUDA_ERROR_NOT_SUPPORTED;
  return ask(device, [&](const fake::Gpu&) { *pool = reinterpret_cast<CUmemoryPool>(fake::primary(device)); });
}
// The fake pool keeps freed memory until it is trimmed, whatever its release threshold.
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return pool && value && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  const CUctx_st& context = *reinterpret_cast<CUcontext>(pool);
  if (attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT && attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    return CUDA_ERROR_INVALID_VALUE;
  *static_cast<cuuint64_t*>(value) =
      attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ? context.pool_used : context.pool_reserved;
  return CUDA_SUCCESS;
}
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  return pool ? fake::trim_pool(*reinterpret_cast<CUcontext>(pool), keep) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  if (!has_pools()) return CUDA_ERROR_NOT_SUPPORTED;
  if (const CUresult failure = fake::enqueue(stream, {})) return failure;
  void* start = nullptr;
  const CUresult result = fake::allocate(&start, bytes, Space::device, true);
  *address = reinterpret_cast<CUdeviceptr>(start);
  return result;
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return pool ? cuMemAllocAsync(address, bytes, stream) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return has_pools() ? fake::deallocate(pointer(address), Space::device, stream) : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return fake::set(pointer(to), value, bytes, stream);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  if (fake::space_of(pointer(to), bytes) != Space::device) return CUDA_ERROR_INVALID_VALUE;
  return fake::copy(pointer(to), from, bytes, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  if (fake::space_of(pointer(to), bytes) != Space::device || fake::space_of(pointer(from), bytes) != Space::device)
    return CUDA_ERROR_INVALID_VALUE;
  return fake::copy(pointer(to), pointer(from), bytes, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  if (fake::space_of(pointer(from), bytes) != Space::device) return CUDA_ERROR_INVALID_VALUE;
  return fake::copy(to, pointer(from), bytes, stream);
}
