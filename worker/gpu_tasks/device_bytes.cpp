#include <fmt/core.h>

#include <optional>

#include <weft/detail/device_bytes.hpp>

#include "common/memory/device_storage.hpp"
#include "worker/gpu_tasks/worker_gpu.hpp"

namespace weft::detail {
namespace {

using gpu_tasks::GpuTask;
using gpu_tasks::WorkerGpu;

gpu::DeviceMemory& device_memory() { return WorkerGpu::instance()->memory(); }

GpuTask& require_gpu_task(const char* what) {
  if (GpuTask* task = GpuTask::current()) return *task;
  throw Error{fmt::format(
      "{} was called outside a GPU task. Submit the task through client.with({{.gpus = 1}}), and call it on the task's "
      "own thread.",
      what)};
}

void download_to(const gpu::BlockPtr& block, void* host) {
  if (const GpuTask* task = GpuTask::current()) task->order_with_default_streams();
  device_memory().download(block, {static_cast<std::byte*>(host), gpu::DeviceMemory::size(block)});
}

Bytes download(const gpu::BlockPtr& block) {
  Bytes bytes = Bytes::uninitialized(gpu::DeviceMemory::size(block));
  download_to(block, bytes.data());
  return bytes;
}

/// The storage of a result's block that stays on the GPU.
struct OnDevice final : DeviceStorage {
  explicit OnDevice(gpu::BlockPtr on_device) : block{std::move(on_device)} {}
  [[nodiscard]] Bytes copy_to_host() const override { return download(block); }

  gpu::BlockPtr block;
};

}  // namespace

CUstream_st* task_stream() { return require_gpu_task("weft::this_task::stream()").stream(); }

struct DeviceBytes::State {
  void* address(gpu::Access access) {
    const GpuTask& task = require_gpu_task("DeviceBuffer::data()");
    const gpu::Stream stream = task.stream();
    const bool writes = access == gpu::Access::write;
    if (!block) {
      is_shared = !writes;
      gpu_tasks::DeviceCopyCache& device_copies = WorkerGpu::instance()->device_copies();
      block = writes ? device_copies.for_writing(host) : device_copies.for_reading(host);
      host = {};
    }
    if (writes && is_shared) {
      gpu::BlockPin copy = device_memory().duplicate(block, stream);
      // Keep the shared block pinned, so that a pointer obtained earlier for reading stays valid.
      original = std::exchange(pin, std::nullopt);
      is_shared = false;
      hold(std::move(copy), stream, true);
      task.order_with_default_streams();
    } else if (!pin || pinned_for != stream || (writes && !is_writable)) {
      hold(device_memory().pin(block, stream, access), stream, writes);
    }
    return pin->data();
  }

  void hold(gpu::BlockPin held, gpu::Stream stream, bool writes) {
    block = held.block();
    pin = std::move(held);
    pinned_for = stream;
    is_writable = writes;
  }

  std::size_t size = 0;
  Bytes host{};  ///< The contents, until `block` exists.
  gpu::BlockPtr block{};
  bool is_shared = false;  ///< Other tasks may read `block`, so it is copied before a write.
  std::optional<gpu::BlockPin> pin{};
  std::optional<gpu::BlockPin> original{};
  gpu::Stream pinned_for = nullptr;
  bool is_writable = false;
};

DeviceBytes::DeviceBytes() noexcept = default;
DeviceBytes::DeviceBytes(DeviceBytes&&) noexcept = default;

DeviceBytes& DeviceBytes::operator=(DeviceBytes&& other) noexcept {
  DeviceBytes replaced{std::move(other)};
  state_.swap(replaced.state_);
  return *this;
}

DeviceBytes::~DeviceBytes() {
  const GpuTask* const task = GpuTask::current();
  if (task == nullptr || !state_ || !state_->block) return;
  task->order_with_default_streams();
  state_.reset();
  task->trim_memory_pool();
}

DeviceBytes::DeviceBytes(std::size_t size) {
  const GpuTask& task = require_gpu_task("DeviceBuffer(count)");
  if (size == 0) return;
  state_ = std::make_unique<State>(State{.size = size});
  state_->hold(device_memory().allocate(size, task.stream()), task.stream(), true);
  task.order_with_default_streams();
}

DeviceBytes::DeviceBytes(const void* host, std::size_t size) {
  if (size == 0) return;
  state_ = std::make_unique<State>(State{.size = size});
  if (GpuTask::current() != nullptr)
    state_->block = device_memory().upload({static_cast<const std::byte*>(host), size});
  else
    state_->host = Bytes{host, size};
}

std::size_t DeviceBytes::size() const { return state_ ? state_->size : 0; }

const void* DeviceBytes::for_reading() const { return state_ ? state_->address(gpu::Access::read) : nullptr; }

void* DeviceBytes::for_writing() { return state_ ? state_->address(gpu::Access::write) : nullptr; }

void DeviceBytes::copy_to(void* host, std::size_t host_size) const {
  if (host_size != size()) {
    throw Error{fmt::format("a DeviceBuffer of {} bytes cannot be copied to {} bytes. Give copy_to size() elements.",
                            size(), host_size)};
  }
  if (!state_) return;
  if (state_->block)
    download_to(state_->block, host);
  else
    std::memcpy(host, state_->host.data(), host_size);
}

void DeviceBytes::encode(Writer& out) const {
  out.count(size());
  if (!state_) return;
  if (!state_->block) return out.block(state_->host);
  // Only a large result can stay on the GPU. A small result travels in the completion message, and an argument goes to
  // the scheduler.
  const bool stays = out.is_result && size() > small_value_limit && (out.consuming || state_->is_shared);
  out.block(stays ? placeholder_for(std::make_unique<OnDevice>(state_->block), size()) : download(state_->block));
}

void DeviceBytes::decode(Reader& in, std::size_t element_size) {
  state_.reset();
  const std::uint64_t size = in.count();
  if (size == 0) return;
  const Bytes& bytes = in.block();
  Reader::expect(bytes.size() == size && size % element_size == 0);
  const auto* on_device = dynamic_cast<const OnDevice*>(device_storage_of(bytes));
  state_ =
      std::make_unique<State>(on_device != nullptr ? State{.size = size, .block = on_device->block, .is_shared = true}
                                                   : State{.size = size, .host = bytes});
}

}  // namespace weft::detail
