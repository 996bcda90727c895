#include "worker/gpu_tasks/worker_card.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <wire.pb.h>

#include <future>

#include <weft/detail/device_bytes.hpp>

#include "common/base/log.hpp"
#include "common/memory/device_storage.hpp"
#include "worker/gpu/nvml.hpp"
#include "worker/spill/place.hpp"

namespace weft::detail {
namespace {

WorkerCard* the_card = nullptr;

/// One for each copy of the CUDA runtime in the process: a program and its libraries may each link the static one.
class RuntimeErrors {
 public:
  void watch(LastErrorTaker taker) {
    const std::lock_guard lock{mutex_};
    takers_.push_back(taker);
  }

  /// Clears the calling thread's last error in each, and gives the name of one of them, or null.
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

RuntimeErrors& runtime_errors() {
  static auto* const all = new RuntimeErrors;  // Used from static constructors.
  return *all;
}

[[noreturn]] void report_unchecked(std::string_view error) {
  if (error == "cudaErrorInsufficientDriver") {
    throw Error{fmt::format(
        "the program's CUDA runtime is newer than the driver, which supports CUDA {} ({}). Build the program with that "
        "toolkit.",
        gpu::driver().version / 1000, error)};
  }
  throw Error{fmt::format(
      "a kernel launch or another CUDA call in the task failed with {}. Check each launch's grid, block and shared "
      "memory, and that the program was built for this card. If the task has dealt with the error, clear it with "
      "cudaGetLastError().",
      error)};
}

std::string kernel_cache_folder() {
  if (const auto given = environment_variable("WEFT_KERNEL_CACHE")) return *given == "off" ? "" : *given;
  const std::string temporary = environment_variable("TMPDIR").value_or("/tmp");
  const Medium medium = medium_of(temporary);
  const bool is_local = medium == Medium::disk || medium == Medium::memory;
  return fmt::format("{}/weft-kernels-{}", is_local ? temporary : "/tmp", ::geteuid());
}

/// So that what it sends is ahead of the calling task's result.
void call_and_wait(EventLoop& loop, const std::function<void()>& action) {
  const auto task = std::make_shared<std::packaged_task<void()>>(action);
  const std::future<void> done = task->get_future();
  loop.post([task] { (*task)(); });
  done.wait();
}

}  // namespace

bool watch_runtime_errors(LastErrorTaker take) noexcept {
  runtime_errors().watch(take);
  return true;
}

WorkerCard::WorkerCard(EventLoop& network, const std::string& uuid, std::uint64_t memory_limit, Lost lost,
                       std::function<void()> send_vitals)
    : network_{network},
      uuid_{uuid},
      lost_{std::move(lost)},
      device_{uuid, memory_limit},
      compiler_{device_.context(),
                {kernel_cache_folder, [&network, send = std::move(send_vitals)] { call_and_wait(network, send); }}} {
  the_card = this;
  // While a task captures a CUDA graph, a copy or a free on another thread would spoil the capture, unless that thread
  // has said that it has nothing to do with it.
  const auto ignore_captures = [] {
    int mode = gpu::cu::capture_mode_relaxed;
    gpu::driver().exchange_capture_mode(&mode);
  };
  network_.post(ignore_captures);
  copier_.post(ignore_captures);
  copier_.start_thread("weft-copier");
}

WorkerCard* WorkerCard::instance() { return the_card; }

void WorkerCard::run(const Target& function, bool uses_gpu, const std::function<void()>& task) {
  if (!uses_gpu) {
    const GpuTask::Scope scope{nullptr};
    return task();
  }
  try {
    run_on_stream(gpu_task_kind(function), task);
  } catch (const gpu::CudaError& error) {
    if (error.sticky()) lost_(error.what());
    throw;
  }
}

void WorkerCard::run_on_stream(GpuTaskKind kind, const std::function<void()>& task) {
  was_used_ = true;
  GpuTask current{device_, pipeline_, kind};
  const GpuTask::Scope scope{&current};
  const auto take_last_error = [&] { return kind == GpuTaskKind::user ? runtime_errors().take() : nullptr; };
  take_last_error();  // An earlier task's, on this thread.
  current.release_spare_memory();
  std::exception_ptr thrown;
  try {
    task();
  } catch (...) {
    thrown = std::current_exception();
  }
  const char* const unchecked = take_last_error();
  // Even after a throw: its kernels may still run, and a sticky error may be why it threw.
  const std::optional<gpu::CudaError> error = current.wait();
  if (error && (error->sticky() || !thrown)) throw gpu::CudaError{*error};
  if (thrown) std::rethrow_exception(thrown);
  if (unchecked != nullptr) report_unchecked(unchecked);
}

void WorkerCard::prefetch() {
  try {
    uploads_.prefetch();
  } catch (const Error& error) {
    // The task will try the upload itself, and report what goes wrong then.
    log::debug("an input was not uploaded ahead of its task: {}", error.what());
  }
}

void WorkerCard::copy_to_host(Result result, std::function<void(Result)> deliver) {
  copier_.post([this, result = std::move(result), deliver = std::move(deliver)]() mutable {
    try {
      for (Bytes& block : result.value.blocks) {
        if (const DeviceStorage* foreign = device_storage_of(block)) block = foreign->copy_to_host();
      }
    } catch (const std::exception& error) {
      log::warning("a value cannot be copied from GPU {}, and counts as lost: {}", uuid_, error.what());
      result = {.id = result.id, .kind = Result::Kind::absent, .holder = result.holder};
    }
    network_.post([result = std::move(result), deliver = std::move(deliver)]() mutable { deliver(std::move(result)); });
  });
}

void WorkerCard::fill_heartbeat(wire::Heartbeat& heartbeat) {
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

void WorkerCard::measure() {
  uploads_.sweep();
  // Values are also freed between tasks. An idle worker keeps no spare memory from other processes on the GPU.
  if (!was_used_.exchange(false)) memory().release_spare(0);
  const gpu::Device::Fill fill = device_.fill();
  memory_used_ = fill.used;
  memory_total_ = fill.total;
  const std::optional<unsigned> utilization = gpu::nvml_utilization(uuid_);
  utilization_ = utilization ? static_cast<int>(*utilization) : -1;
  measuring_ = false;
}

}  // namespace weft::detail
