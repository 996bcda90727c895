// Ordinary runtime-API code. It prints what it sees, for a test to compare.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "worker/gpu/health/health_kernels.cu"

__global__ void illegal_address() { *static_cast<volatile int*>(nullptr) = 1; }

static void must(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
  std::exit(1);
}

static std::atomic<bool> is_released{false};

static void wait_for_release(void*) {
  while (!is_released) std::this_thread::yield();
}

int main() {
  int count = 0;
  int device = 0;
  cudaDeviceProp properties{};
  must(cudaGetDeviceCount(&count));
  must(cudaGetDevice(&device));
  must(cudaGetDeviceProperties(&properties, device));
  std::printf("%d devices; device %d is on bus %x\n", count, device, properties.pciBusID);

  const Pattern pattern{1000, 3, 2};
  std::vector<std::uint32_t> words(pattern.count);
  const std::size_t bytes = words.size() * sizeof words[0];
  std::uint32_t* on_device = nullptr;
  cudaStream_t first = nullptr;
  cudaStream_t second = nullptr;
  cudaEvent_t filled = nullptr;
  must(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  must(cudaStreamCreate(&second));
  must(cudaEventCreate(&filled));
  must(cudaMallocAsync(&on_device, bytes, first));
  must(cudaLaunchHostFunc(first, wait_for_release, nullptr));
  weft_fill_pattern<<<4, 64, 0, first>>>(on_device, pattern);
  must(cudaGetLastError());
  must(cudaEventRecord(filled, first));
  must(cudaStreamWaitEvent(second, filled));
  std::printf("before the gate opens: %s\n", cudaGetErrorName(cudaStreamQuery(second)));
  is_released = true;

  // The default stream waits for the second stream, which waits for the first.
  must(cudaMemcpy(words.data(), on_device, bytes, cudaMemcpyDeviceToHost));
  std::printf("%d wrong words\n", static_cast<int>(count_wrong_for_thread(words.data(), pattern, 0, 1)));
  must(cudaFreeAsync(on_device, first));

  illegal_address<<<1, 1>>>();
  const cudaError_t error = cudaDeviceSynchronize();
  must(cudaMalloc(&on_device, bytes) == error ? cudaSuccess : cudaErrorUnknown);
  cudaGetLastError();  // This would clear an error that was not sticky.
  std::printf("after a bad kernel: %s, then %s\n", cudaGetErrorName(error), cudaGetErrorName(cudaGetLastError()));
}
