// Ordinary runtime-API code. It prints what it sees, for a test to compare.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "worker/gpu/kernels.cu"

__global__ void illegal_address() { *static_cast<volatile int*>(nullptr) = 1; }

static void must(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
  std::exit(1);
}

static std::atomic<bool> gate_is_open{false};

static void wait_at_gate(void*) {
  while (!gate_is_open) std::this_thread::yield();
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
  std::uint32_t* on_card = nullptr;
  cudaStream_t first = nullptr;
  cudaStream_t second = nullptr;
  cudaEvent_t filled = nullptr;
  must(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  must(cudaStreamCreate(&second));
  must(cudaEventCreate(&filled));
  must(cudaMallocAsync(&on_card, bytes, first));
  must(cudaLaunchHostFunc(first, wait_at_gate, nullptr));
  weft_fill_pattern<<<4, 64, 0, first>>>(on_card, pattern);
  must(cudaGetLastError());
  must(cudaEventRecord(filled, first));
  must(cudaStreamWaitEvent(second, filled));
  std::printf("before the gate opens: %s\n", cudaGetErrorName(cudaStreamQuery(second)));
  gate_is_open = true;

  // The default stream waits for the second, and that for the first.
  must(cudaMemcpy(words.data(), on_card, bytes, cudaMemcpyDeviceToHost));
  std::printf("%d wrong words\n", static_cast<int>(wrong_in_share(words.data(), pattern, 0, 1)));
  must(cudaFreeAsync(on_card, first));

  illegal_address<<<1, 1>>>();
  const cudaError_t error = cudaDeviceSynchronize();
  must(cudaMalloc(&on_card, bytes) == error ? cudaSuccess : cudaErrorUnknown);
  cudaGetLastError();  // This would clear an error that was not sticky.
  std::printf("after a bad kernel: %s, then %s\n", cudaGetErrorName(error), cudaGetErrorName(cudaGetLastError()));
}
