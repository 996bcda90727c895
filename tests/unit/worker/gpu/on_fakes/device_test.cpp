#include "worker/gpu/runtime/device.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <random>

#include "tests/support/scratch_folder.hpp"
#include "tests/unit/worker/gpu/on_fakes/fake_node.hpp"

using namespace weft::detail;
using namespace weft::detail::gpu;

// Finds a CUDA runtime function, to call it as a task's code would. The runtime is preloaded, not linked.
#define RUNTIME(call) reinterpret_cast<decltype(&(call))>(::dlsym(RTLD_DEFAULT, #call))

namespace {

constexpr std::size_t mib = 1 << 20;

std::string first_gpu() { return cuda_gpus().at(0).uuid; }

/// Blocks a stream, as a long kernel would, until `open` is called.
class StreamBlocker {
 public:
  explicit StreamBlocker(Stream stream) {
    const auto wait = [](void* opened) {
      std::unique_ptr<std::future<void>> { static_cast<std::future<void>*>(opened) } -> wait();
    };
    REQUIRE(RUNTIME(cudaLaunchHostFunc)(stream, wait, new std::future<void>{opened_.get_future()}) == cudaSuccess);
  }
  void open() { opened_.set_value(); }

 private:
  std::promise<void> opened_;
};

BlockPtr filled(DeviceMemory& memory, Stream stream, std::size_t bytes, int value) {
  const BlockPin pin = memory.allocate(bytes, stream);
  check(RUNTIME(cudaMemsetAsync)(pin.data(), value, bytes, stream), "filling a block");
  return pin.block();
}

std::vector<std::byte> contents(DeviceMemory& memory, const BlockPtr& block) {
  std::vector<std::byte> bytes(DeviceMemory::size(block));
  memory.download(block, bytes);
  return bytes;
}

bool holds(DeviceMemory& memory, const BlockPtr& block, int value) {
  const std::vector<std::byte> bytes = contents(memory, block);
  return std::memcmp(bytes.data(), std::string(bytes.size(), static_cast<char>(value)).data(), bytes.size()) == 0;
}

}  // namespace

TEST_CASE("tasks share the worker's context and each has a stream of its own") {
  if (!on_fake_node("--count 2")) return;
  Device device{cuda_gpus().at(1).uuid};
  const auto device_of_a_task = [&] {
    const StreamLease task = device.begin_task();
    int ordinal = -1;
    RUNTIME(cudaGetDevice)(&ordinal);
    return ordinal;
  };
  CHECK(std::async(std::launch::async, device_of_a_task).get() == 1);

  const StreamLease slow = device.begin_task();
  StreamBlocker blocker{slow.get()};
  Stream used = nullptr;
  {
    const StreamLease quick = device.begin_task();
    used = quick.get();
    CHECK_FALSE(quick.finish());
  }
  CHECK(device.begin_task().get() == used);
  CHECK(RUNTIME(cudaStreamQuery)(slow.get()) == cudaErrorNotReady);
  blocker.open();
  CHECK_FALSE(slow.finish());
  CHECK(RUNTIME(cudaStreamQuery)(slow.get()) == cudaSuccess);
}

TEST_CASE("an asynchronous error is the task's and is sticky") {
  if (!on_fake_node("--count 1")) return;
  Device device{first_gpu()};
  const StreamLease task = device.begin_task();
  const StreamLease other = device.begin_task();
  StreamBlocker blocker{task.get()};
  // Simulate a bug in a task: its work uses a block that is not pinned for its stream, and runs after the block is
  // freed.
  std::optional<BlockPin> pin = device.memory().allocate(64, other.get());
  REQUIRE(RUNTIME(cudaMemsetAsync)(pin->data(), 0, 64, task.get()) == cudaSuccess);
  StreamBlocker hold{other.get()};  // Keep the other stream busy, so that the block is freed on it.
  pin.reset();
  hold.open();
  REQUIRE_FALSE(other.finish());
  blocker.open();
  const CudaError error = task.finish().value_or(CudaError{0, false, ""});
  CHECK(error.sticky());
  CHECK_THAT(error.what(), ContainsSubstring("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

TEST_CASE("a GPU that fails under a task gives a sticky error") {
  const ScratchFolder folder;
  if (!on_fake_node("--count 1 --faulty 0 --sick-file " + (folder.path() / "sick").string())) return;
  Device device{first_gpu()};
  const StreamLease task = device.begin_task();
  const BlockPtr block = filled(device.memory(), task.get(), 64, 1);
  CHECK_FALSE(task.finish());
  std::ofstream{environment_variable("WEFT_FAKE_GPU_SICK_FILE").value_or("")} << "now";
  CHECK(task.finish().value_or(CudaError{0, false, ""}).sticky());
  CHECK_THROWS_AS(contents(device.memory(), block), CudaError);
}

TEST_CASE("bytes make the round trip while a task's stream is busy") {
  if (!on_fake_node("--count 1")) return;
  Device device{first_gpu()};
  const StreamLease task = device.begin_task();
  StreamBlocker blocker{task.get()};
  for (const std::size_t size :
       {std::size_t{0}, std::size_t{1}, CopyStream::staging_bytes, 2 * CopyStream::staging_bytes + 3}) {
    std::vector<std::byte> bytes(size);
    for (std::size_t i = 0; i < size; i += 1021) bytes[i] = static_cast<std::byte>(i % 251 + 1);
    const bool same = contents(device.memory(), device.memory().upload(bytes)) == bytes;
    CHECK(same);
  }
  CHECK(device.memory().usage().on_device == 0);
  blocker.open();
  CHECK_FALSE(task.finish());
}

TEST_CASE("a reader comes after the writer and a free after both") {
  if (!on_fake_node("--count 1")) return;
  Device device{first_gpu()};
  DeviceMemory& memory = device.memory();
  const StreamLease writer = device.begin_task();
  const StreamLease reader = device.begin_task();
  StreamBlocker blocker{writer.get()};
  BlockPtr source = filled(memory, writer.get(), 4096, 7);
  const BlockPin target = memory.allocate(4096, reader.get());
  REQUIRE(RUNTIME(cudaMemcpyAsync)(target.data(), memory.pin(source, reader.get(), Access::read).data(), 4096,
                                   cudaMemcpyDeviceToDevice, reader.get()) == cudaSuccess);
  source.reset();
  CHECK(RUNTIME(cudaStreamQuery)(reader.get()) == cudaErrorNotReady);
  blocker.open();
  CHECK(holds(memory, target.block(), 7));
  CHECK_FALSE(reader.finish());
}

TEST_CASE("past the limit the least recently used unpinned block goes to the host") {
  if (!(on_fake_node("--count 1") || on_fake_node("--count 1 --no-pools"))) return;
  Device device{first_gpu(), 7 * mib};
  DeviceMemory& memory = device.memory();
  const StreamLease task = device.begin_task();
  const BlockPin pinned = memory.allocate(mib, task.get());
  const BlockPtr touched = filled(memory, task.get(), 2 * mib, 1);
  BlockPtr idle = filled(memory, task.get(), 3 * mib, 2);
  CHECK(memory.pin(touched, task.get(), Access::read).data() != nullptr);
  CHECK(memory.usage().evictions == 0);

  const BlockPtr newest = filled(memory, task.get(), 4 * mib, 3);
  CHECK(memory.usage().on_host == 3 * mib);
  CHECK(memory.usage().on_device == 7 * mib);
  CHECK(holds(memory, idle, 2));
  CHECK(memory.usage().on_host == 3 * mib);

  CHECK(memory.pin(idle, task.get(), Access::read).data() != nullptr);
  CHECK(memory.usage().on_host == 6 * mib);
  CHECK((holds(memory, touched, 1) && holds(memory, idle, 2) && holds(memory, newest, 3)));
  idle.reset();
  CHECK(memory.usage().on_device == mib);
  CHECK_FALSE(task.finish());
}

TEST_CASE("the default limit is four fifths of the job's share, or of the free memory if that is less") {
  if (!on_fake_node("--count 1 --memory 100")) return;
  const auto default_limit = [](double share) { return Device{first_gpu(), 0, share}.memory().usage().limit; };
  CHECK(default_limit(1) == 80 * mib);
  CHECK(default_limit(0.25) == 20 * mib);

  Device other{first_gpu(), 100 * mib};
  const StreamLease task = other.begin_task();
  const BlockPin held = other.memory().allocate(90 * mib, task.get());
  CHECK(default_limit(0.25) == 8 * mib);
  CHECK_FALSE(task.finish());
}

TEST_CASE("a full GPU evicts under the limit too and then fails without harm") {
  if (!on_fake_node("--count 1 --memory 4")) return;
  Device device{first_gpu(), 100 * mib};
  const StreamLease task = device.begin_task();
  const BlockPtr old = filled(device.memory(), task.get(), 3 * mib, 1);
  const BlockPin held = device.memory().allocate(3 * mib, task.get());
  CHECK(holds(device.memory(), old, 1));
  CHECK_THROWS_WITH(device.memory().pin(old, task.get(), Access::read),
                    ContainsSubstring("no room for 3 MiB") && ContainsSubstring("running tasks hold 3 MiB"));
  CHECK(device.memory().usage().on_device == 3 * mib);
  CHECK_FALSE(task.finish());
}

TEST_CASE("threads that evict each other's blocks keep every byte") {
  if (!on_fake_node("--count 1")) return;
  constexpr std::size_t bytes = 4096;
  Device device{first_gpu(), 3 * bytes};
  DeviceMemory& memory = device.memory();
  std::vector<BlockPtr> blocks(8);
  for (int i = 0; i < 8; ++i) blocks[i] = memory.upload(std::vector(bytes, static_cast<std::byte>(i)));
  const auto copy_at_random = [&](unsigned seed) {
    std::minstd_rand random{seed};
    bool right = true;
    for (int round = 0; round < 100; ++round) {
      const int which = static_cast<int>(random() % blocks.size());
      const StreamLease task = device.begin_task();
      const BlockPtr copy = [&] {
        const BlockPin from = memory.pin(blocks[which], task.get(), Access::read);
        const BlockPin to = memory.allocate(bytes, task.get());
        RUNTIME(cudaMemcpyAsync)(to.data(), from.data(), bytes, cudaMemcpyDeviceToDevice, task.get());
        return to.block();
      }();
      right = holds(memory, copy, which) && !task.finish() && right;
    }
    return right;
  };
  std::array<std::future<bool>, 4> threads;
  for (unsigned i = 0; i < threads.size(); ++i) threads[i] = std::async(std::launch::async, copy_at_random, i + 1);
  for (std::future<bool>& thread : threads) CHECK(thread.get());
  CHECK(memory.usage().evictions > 0);
  blocks.clear();
  CHECK(memory.usage().on_device + memory.usage().on_host == 0);
}
