// The stand-in for libcudart.so. Like the real one, it works in the calling thread's context, or else opens device 0.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "common/os/limits.hpp"
#include "tests/support/fake_gpus/engine.hpp"
#include "tests/support/fake_gpus/errors.hpp"
#include "tests/support/fake_gpus/kernels.hpp"
#include "tests/support/fake_gpus/memory.hpp"

using fake::Space;

namespace {

thread_local cudaError_t last_error = cudaSuccess;

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};
// The pending launch configurations. They form a stack, since evaluating a kernel's argument may launch another kernel.
thread_local std::vector<Configuration> configurations;

struct Registry {
  std::mutex mutex;
  std::map<const void*, CUfunc_st> kernels;
  std::set<int> opened;
};

Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

cudaError_t recorded(int result) {
  if (result != cudaSuccess && result != cudaErrorNotReady) last_error = static_cast<cudaError_t>(result);
  return static_cast<cudaError_t>(result);
}

int start() {
  return fake::driver_version() / 1000 < CUDART_VERSION / 1000 ? int{cudaErrorInsufficientDriver} : cuInit(0);
}

int open_device(int device) {
  CUcontext context = nullptr;
  const std::lock_guard lock{registry().mutex};
  if (!registry().opened.contains(device)) {
    if (const CUresult failure = cuDevicePrimaryCtxRetain(&context, device)) return failure;
    registry().opened.insert(device);
  }
  return cuCtxSetCurrent(fake::primary(device));
}

template <class Call>
cudaError_t started(Call call) {
  const int failure = start();
  return recorded(failure != 0 ? failure : static_cast<int>(call()));
}

template <class Call>
cudaError_t in_context(Call call) {
  return started([&] {
    const int failure = fake::current() ? 0 : open_device(0);
    return failure != 0 ? failure : static_cast<int>(call());
  });
}

cudaError_t allocate_in(void** start, size_t bytes, Space space) {
  *start = nullptr;
  return in_context([&] { return bytes == 0 ? fake::status() : fake::allocate(start, bytes, space); });
}

cudaError_t free_in(void* start, Space space) {
  return in_context([&] { return start ? fake::deallocate(start, space) : fake::status(); });
}

CUfunction kernel_for(const void* stub) {
  const std::lock_guard lock{registry().mutex};
  const auto found = registry().kernels.find(stub);
  return found == registry().kernels.end() ? nullptr : &found->second;
}

cudaError_t launch(CUfunction kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                   cudaStream_t stream) {
  return in_context([&]() -> int {
    const CUresult result = cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                           static_cast<unsigned>(shared_bytes), stream, arguments, nullptr);
    return result == CUDA_ERROR_INVALID_VALUE ? int{cudaErrorInvalidConfiguration} : result;
  });
}

}  // namespace

cudaError_t cudaGetLastError() {
  const bool sticky = fake::current() && int{fake::current()->sticky.load()} == int{last_error};
  return sticky ? last_error : std::exchange(last_error, cudaSuccess);
}
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorName(cudaError_t error) {
  return fake::error_text(error) ? fake::error_text(error)->runtime_name : "unrecognized error code";
}
const char* cudaGetErrorString(cudaError_t error) {
  return fake::error_text(error) ? fake::error_text(error)->words : "unrecognized error code";
}

cudaError_t cudaDriverGetVersion(int* version) { return recorded(cuDriverGetVersion(version)); }
cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int* count) {
  return started([&] { return cuDeviceGetCount(count); });
}
cudaError_t cudaSetDevice(int device) {
  return started([&] { return open_device(device); });
}
cudaError_t cudaGetDevice(int* device) {
  return started([&] { return cuDeviceGet(device, fake::current() ? fake::current()->ordinal : 0); });
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return started([&] { return cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), device); });
}
cudaError_t cudaDeviceGetPCIBusId(char* id, int size, int device) {
  return started([&] { return cuDeviceGetPCIBusId(id, size, device); });
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return started([&] {
    cudaDeviceProp& p = *properties = {};
    cuDeviceGetName(p.name, sizeof p.name, device);
    cuDeviceGetUuid_v2(&p.uuid, device);
    for (const auto& [field, attribute] :
         {std::pair{&p.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
          {&p.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
          {&p.multiProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
          {&p.maxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
          {&p.maxThreadsPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
          {&p.warpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE},
          {&p.unifiedAddressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING},
          {&p.memoryPoolsSupported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED},
          {&p.pciDomainID, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID},
          {&p.pciBusID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID},
          {&p.pciDeviceID, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID}}) {
      cuDeviceGetAttribute(field, attribute, device);
    }
    return cuDeviceTotalMem(&p.totalGlobalMem, device);
  });
}
cudaError_t cudaDeviceSynchronize() { return in_context(cuCtxSynchronize); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return in_context([&] { return cuMemGetInfo(free, total); });
}

cudaError_t cudaMalloc(void** start, size_t bytes) { return allocate_in(start, bytes, Space::device); }
cudaError_t cudaMallocManaged(void** start, size_t bytes, unsigned) { return cudaMalloc(start, bytes); }
cudaError_t cudaMallocPitch(void** start, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(start, *pitch * height);
}
cudaError_t cudaMallocHost(void** start, size_t bytes) { return allocate_in(start, bytes, Space::pinned); }
cudaError_t cudaHostAlloc(void** start, size_t bytes, unsigned) { return cudaMallocHost(start, bytes); }
cudaError_t cudaFree(void* start) { return free_in(start, Space::device); }
cudaError_t cudaFreeHost(void* start) { return free_in(start, Space::pinned); }
cudaError_t cudaMallocAsync(void** start, size_t bytes, cudaStream_t stream) {
  CUdeviceptr address = 0;
  const cudaError_t result =
      in_context([&] { return bytes == 0 ? fake::status() : cuMemAllocAsync(&address, bytes, stream); });
  std::memcpy(start, &address, sizeof address);
  return result;
}
cudaError_t cudaMallocFromPoolAsync(void** start, size_t bytes, cudaMemPool_t, cudaStream_t stream) {
  return cudaMallocAsync(start, bytes, stream);
}
cudaError_t cudaFreeAsync(void* start, cudaStream_t stream) {
  return in_context(
      [&] { return start ? cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(start), stream) : fake::status(); });
}
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return started([&] { return cuDeviceGetDefaultMemPool(pool, device); });
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return started([&] { return cuMemPoolSetAttribute(pool, static_cast<CUmemPool_attribute>(attribute), value); });
}
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return started([&] { return cuMemPoolGetAttribute(pool, static_cast<CUmemPool_attribute>(attribute), value); });
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* start) {
  const Space space = fake::space_of(start, 1);
  *attributes = {};
  if (space != Space::pageable) {
    attributes->type = space == Space::device ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
    attributes->devicePointer = const_cast<void*>(start);
  }
  if (space != Space::device) attributes->hostPointer = const_cast<void*>(start);
  return cudaGetDevice(&attributes->device);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const auto is_not_device_memory = [&](const void* side, cudaMemcpyKind one_way) {
    return (kind == one_way || kind == cudaMemcpyDeviceToDevice) && bytes > 0 &&
           fake::space_of(side, bytes) == Space::pageable;
  };
  return in_context([&] {
    if (const CUresult failure = fake::status()) return failure;
    if (is_not_device_memory(to, cudaMemcpyHostToDevice) || is_not_device_memory(from, cudaMemcpyDeviceToHost))
      return CUDA_ERROR_INVALID_VALUE;
    return fake::copy(to, from, bytes, stream);
  });
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t failure = cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return failure ? failure : cudaStreamSynchronize(nullptr);
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  cudaError_t result = cudaSuccess;
  for (size_t row = 0; row < height && !result; ++row) {
    result = cudaMemcpyAsync(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch,
                             width, kind, stream);
  }
  return result;
}
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  const cudaError_t failure = cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr);
  return failure ? failure : cudaStreamSynchronize(nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return in_context([&] { return fake::set(to, value, bytes, stream); });
}
// As on a real GPU, cudaMemset returns before the bytes are set, unless they are in host memory.
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  const cudaError_t failure = cudaMemsetAsync(to, value, bytes, nullptr);
  return failure || fake::space_of(to, bytes) != Space::pinned ? failure : cudaStreamSynchronize(nullptr);
}
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  cudaError_t result = cudaSuccess;
  for (size_t row = 0; row < height && !result; ++row)
    result = cudaMemsetAsync(static_cast<char*>(to) + row * pitch, value, width, stream);
  return result;
}
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, nullptr);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return in_context([&] { return cuStreamCreate(stream, flags); });
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return in_context([&] { return cuStreamDestroy(stream); });
}
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return in_context([&] { return cuStreamQuery(stream); });
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return in_context([&] { return cuStreamSynchronize(stream); });
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return in_context([&] { return cuStreamWaitEvent(stream, event, flags); });
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return in_context([&] { return cuLaunchHostFunc(stream, function, data); });
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned) {
  return in_context([&] {
    return fake::enqueue(stream, [=] {
      callback(stream, cudaSuccess, data);
      return CUDA_SUCCESS;
    });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return in_context([&] { return cuEventCreate(event, flags); });
}
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return in_context([&] { return cuEventDestroy(event); });
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return in_context([&] { return cuEventRecord(event, stream); });
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return in_context([&] { return cuEventQuery(event); });
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return in_context([&] { return cuEventSynchronize(event); });
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  return in_context([&] { return cuEventElapsedTime(milliseconds, from, to); });
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return launch(kernel_for(stub), grid, block, arguments, shared_bytes, stream);
}

// The functions that nvcc's generated host code calls. nvcc dictates their names.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void** __cudaRegisterFatBinary(void* image) { return static_cast<void**>(image); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, uint3*, uint3*, dim3*, dim3*,
                            int*) {
  const std::lock_guard lock{registry().mutex};
  registry().kernels[stub].name = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  if (configurations.empty()) return recorded(cudaErrorMissingConfiguration);
  *grid = configurations.back().grid;
  *block = configurations.back().block;
  *shared_bytes = configurations.back().shared_bytes;
  *static_cast<cudaStream_t*>(stream) = configurations.back().stream;
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(CUfunction* kernel, const void* stub) {
  *kernel = kernel_for(stub);
  return recorded(*kernel ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

cudaError_t __cudaLaunchKernel(CUfunction kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream);
}

// The names that the same functions have under `nvcc --default-stream per-thread`.
#define PER_THREAD(call, suffix) decltype(call) call##_##suffix __attribute__((alias(#call)))
PER_THREAD(__cudaLaunchKernel, ptsz);
PER_THREAD(cudaLaunchKernel, ptsz);
PER_THREAD(cudaLaunchHostFunc, ptsz);
PER_THREAD(cudaMallocAsync, ptsz);
PER_THREAD(cudaFreeAsync, ptsz);
PER_THREAD(cudaMemcpy, ptds);
PER_THREAD(cudaMemcpyAsync, ptsz);
PER_THREAD(cudaMemset, ptds);
PER_THREAD(cudaMemsetAsync, ptsz);
PER_THREAD(cudaStreamQuery, ptsz);
PER_THREAD(cudaStreamSynchronize, ptsz);
PER_THREAD(cudaStreamWaitEvent, ptsz);
PER_THREAD(cudaEventRecord, ptsz);

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
