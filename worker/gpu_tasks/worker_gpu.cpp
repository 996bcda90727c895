#include "worker/gpu_tasks/worker_gpu.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <wire.pb.h>

#include <future>

#include <weft/detail/device_bytes.hpp>

#include "common/base/log.hpp"
#include "common/base/never_destroyed.hpp"
#include "common/memory/device_storage.hpp"
#include "spill/local_directory.hpp"
#include "worker/gpu/driver/nvml.hpp"
#include "worker/gpu/runtime/gpu_share.hpp"

namespace weft::detail::gpu_tasks {
namespace {

WorkerGpu* the_instance = nullptr;

/// Reads the last error of every copy of the CUDA runtime in the process. A program and its libraries may each link the
/// static runtime.
class RuntimeErrors {
 public:
  void watch(LastErrorTaker taker) {
    const std::lock_guard lock{mutex_};
    takers_.push_back(taker);
  }

  /// Clears the calling thread's last error in each runtime. Returns the name of one of those errors, or null.
  const char* take() {
    const std::lock_guard lock{mutex_};
    const char* found = nullptr;
    for (const LastErrorTaker taker : takers_) {
      if (const char* name = taker()) found = name;
    }
    return found;
  }

 private:
  std::mutex mutex_;
  std::vector<LastErrorTaker> takers_;
};

RuntimeErrors& runtime_errors() { return never_destroyed<RuntimeErrors>(); }

[[noreturn]] void report_unchecked(std::string_view error) {
  if (error == "cudaErrorInsufficientDriver") {
    throw Error{fmt::format(
        "the program's CUDA runtime is newer than the driver, which supports CUDA {} ({}). Build the program with that "
        "toolkit.",
        gpu::driver().version / 1000, error)};
  }
  throw Error{fmt::format(
      "a kernel launch or another CUDA call in the task failed with {}. Check each launch's grid, block and shared "
      "memory, and that the program was built for this GPU. If the task has dealt with the error, clear it with "
      "cudaGetLastError().",
      error)};
}

std::string kernel_cache_folder() {
  if (const auto given = environment_variable("WEFT_KERNEL_CACHE")) return *given == "off" ? "" : *given;
  const std::string temporary = environment_variable("TMPDIR").value_or("/tmp");
  const spill::StorageKind kind = spill::storage_kind_of(temporary);
  const bool is_local = kind == spill::StorageKind::disk || kind == spill::StorageKind::memory;
  return fmt::format("{}/weft-kernels-{}", is_local ? temporary : "/tmp", ::geteuid());
}

/// Runs `action` on the loop and waits for it, so that any message it sends precedes the calling task's result.
void call_and_wait(EventLoop& loop, const std::function<void()>& action) {
  const auto task = std::make_shared<std::packaged_task<void()>>(action);
  const std::future<void> done = task->get_future();
  loop.post([task] { (*task)(); });
  done.wait();
}

}  // namespace

WorkerGpu::WorkerGpu(EventLoop& network, const std::string& uuid, std::uint64_t memory_limit,
                     FatalErrorHandler on_fatal_error, std::function<void()> send_heartbeat)
    : network_{network},
      uuid_{uuid},
      on_fatal_error_{std::move(on_fatal_error)},
      device_{uuid, memory_limit, memory_limit == 0 ? gpu::gpu_share(current_environment()) : 1},
      compiler_{device_.context(),
                {kernel_cache_folder, [&network, send = std::move(send_heartbeat)] { call_and_wait(network, send); }}} {
  the_instance = this;
  // While a task captures a CUDA graph, a copy or a free on another thread would invalidate the capture, unless that
  // thread is in relaxed capture mode.
  const auto ignore_captures = [] {
    int mode = gpu::cu::capture_mode_relaxed;
    gpu::driver().exchange_capture_mode(&mode);
  };
  network_.post(ignore_captures);
  copier_.post(ignore_captures);
  copier_.start_thread("weft-copier");
}

WorkerGpu* WorkerGpu::instance() { return the_instance; }

void WorkerGpu::run(const Use& use, const std::function<void()>& task) {
  if (!use.uses_gpu) {
    const GpuTask::Scope scope{nullptr};
    return task();
  }
  try {
    run_on_stream(use, task);
  } catch (const gpu::CudaError& error) {
    if (error.sticky()) on_fatal_error_(error.what());
    throw;
  }
}

void WorkerGpu::run_on_stream(const Use& use, const std::function<void()>& task) {
  GpuTaskKind kind = gpu_task_kind(use.function);
  if (kind == GpuTaskKind::user && use.shares_gpu) kind = GpuTaskKind::shared;
  was_used_ = true;
  GpuTask current{device_, pipeline_, kind};
  const GpuTask::Scope scope{&current};
  if (use.on_drained) {
    if (const std::optional<gpu::CudaError> error = current.wait_for_others(); error && error->sticky())
      throw gpu::CudaError{*error};
    use.on_drained();
  }
  const auto take_last_error = [&] { return kind != GpuTaskKind::pipelined ? runtime_errors().take() : nullptr; };
  take_last_error();  // Discard any error that an earlier task left on this thread.
  current.trim_memory_pool();
  std::exception_ptr thrown;
  try {
    task();
  } catch (...) {
    thrown = std::current_exception();
  }
  const char* const unchecked = take_last_error();
  // Wait even if the task threw: its kernels may still be running, and a sticky error may be why it threw.
  const std::optional<gpu::CudaError> error = current.wait();
  if (error && (error->sticky() || !thrown)) throw gpu::CudaError{*error};
  if (thrown) std::rethrow_exception(thrown);
  if (unchecked != nullptr) report_unchecked(unchecked);
}

void WorkerGpu::prefetch() {
  try {
    device_copies_.prefetch();
  } catch (const Error& error) {
    // The task will try the upload itself, and report what goes wrong then.
    log::debug("an input was not uploaded ahead of its task: {}", error.what());
  }
}

void WorkerGpu::copy_to_host(Result result, std::function<void(Result)> deliver) {
  copier_.post([this, result = std::move(result), deliver = std::move(deliver)]() mutable {
    try {
      for (Bytes& block : result.value.blocks) {
        if (const DeviceStorage* storage = device_storage_of(block)) block = storage->copy_to_host();
      }
    } catch (const std::exception& error) {
      log::warning("a value cannot be copied from GPU {}, and counts as lost: {}", uuid_, error.what());
      result = {.id = result.id, .kind = Result::Kind::absent, .peer = result.peer};
    }
    network_.post([result = std::move(result), deliver = std::move(deliver)]() mutable { deliver(std::move(result)); });
  });
}

void WorkerGpu::fill_heartbeat(wire::Heartbeat& heartbeat) {
  if (const int utilization = utilization_; utilization >= 0) heartbeat.set_gpu_utilization(utilization);
  heartbeat.set_gpu_memory_used(memory_used_);
  heartbeat.set_gpu_memory_total(memory_total_);
  if (const std::optional<gpu::KernelStatus> status = compiler_.status()) {
    wire::ArrayKernels& kernels = *heartbeat.mutable_array_kernels();
    kernels.set_compiler(status->compiler);
    kernels.set_problem(status->problem);
    kernels.set_compiled(status->compiled);
    kernels.set_from_disk(status->from_disk);
    kernels.set_interpreted(status->interpreted);
  }
  if (!measuring_.exchange(true)) copier_.post([this] { measure(); });
}

void WorkerGpu::measure() {
  device_copies_.drop_unused();
  // Values are also freed between tasks. An idle worker releases its pool's free memory for other processes on the GPU.
  if (!was_used_.exchange(false)) memory().trim_pool(0);
  const gpu::Device::MemoryInfo memory_info = device_.memory_info();
  memory_used_ = memory_info.used;
  memory_total_ = memory_info.total;
  const std::optional<unsigned> utilization = gpu::nvml_utilization(uuid_);
  utilization_ = utilization ? static_cast<int>(*utilization) : -1;
  measuring_ = false;
}

}  // namespace weft::detail::gpu_tasks

bool weft::detail::watch_runtime_errors(LastErrorTaker take) noexcept {
  gpu_tasks::runtime_errors().watch(take);
  return true;
}
