#include "worker/runtime/worker.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <wire.pb.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/net/listener.hpp"
#include "common/os/limits.hpp"
#include "worker/gpu/placement/binding.hpp"
#include "worker/runtime/process_exit.hpp"
#include "worker/runtime/signal_defaults.hpp"
#include "worker/supervisor/crash_recorder.hpp"

namespace weft::detail::worker {
namespace {

Worker* the_worker = nullptr;

void bind_as_planned(const wire::WorkerLaunch& launch) {
  if (launch.cpus().empty()) return;
  const gpu::Binding binding =
      gpu::bind_process({.cpus = {launch.cpus().begin(), launch.cpus().end()},
                         .numa_node = launch.numa_nodes().empty() ? -1 : launch.numa_nodes(0)});
  if (!binding.warning.empty()) log::warning("worker {}: {}", launch.spec().name(), binding.warning);
}

// `ulimit -u` counts the threads of all the user's processes on the node, which may have a worker on each of its CPUs.
std::size_t thread_budget(std::uint32_t slots) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NPROC, &limit);
  const rlim_t cpus = std::max(slots, std::thread::hardware_concurrency());
  return std::min<rlim_t>(limit.rlim_cur / 2 / cpus * slots, CoreSettings{}.thread_budget);
}

}  // namespace

Worker* Worker::instance() { return the_worker; }

void Worker::serve(FileDescriptor descriptor) {
  const supervisor::SharedControlBlock block{std::move(descriptor)};
  block->phase = supervisor::ControlBlock::Phase::joining;
  wire::WorkerLaunch launch;
  if (!launch.ParseFromString(std::string{block->launch.view()})) throw Error{"a worker cannot read its settings."};
  ::unsetenv(supervisor::worker_variable);  // A program that a task starts must not take itself for this worker.
  // A program that was started through a file descriptor would otherwise be named after the descriptor's number.
  ::prctl(PR_SET_NAME, program_invocation_short_name);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // With line buffering, what a task has printed survives its crash.
  log::set_default_level(static_cast<log::Level>(launch.log_level()));
  raise_descriptor_limit();
  bind_as_planned(launch);

  std::unique_ptr<Worker> made;
  install_handlers_for_this_process([&] {
    supervisor::record_crashes(*block);
    exit_with_supervisor();
    made.reset(new Worker{*block, launch});
  });
  the_worker = made.get();
  ::pthread_atfork(nullptr, nullptr, TaskExecutor::forget_current_thread);
  try {
    made->session_.loop().run();
  } catch (const std::exception& error) {
    exit_worker(*block, supervisor::ControlBlock::Phase::needs_restart, with_limit(error));
  }
  std::abort();  // Nothing stops the loop.
}

Worker::Worker(supervisor::ControlBlock& block, const wire::WorkerLaunch& launch)
    : control_block_{block},
      name_{launch.spec().name()},
      core_{*this,
            session_.futures(),
            session_.outbox(),
            {.name = name_,
             .slots = launch.spec().capacity().cpus(),
             .memory_limit = launch.spec().capacity().memory(),
             .thread_budget = thread_budget(launch.spec().capacity().cpus())}},
      spill_io_{session_, core_, block, launch},
      gpu_{open_gpu(launch)} {
  session_.set_hooks(executor_, link_);
  spill_io_.start(launch);
  link_.start(launch);
}

std::unique_ptr<gpu_tasks::WorkerGpu> Worker::open_gpu(const wire::WorkerLaunch& launch) {
  if (!launch.spec().has_gpu()) return nullptr;
  try {
    return std::make_unique<gpu_tasks::WorkerGpu>(
        session_.loop(), launch.spec().gpu().uuid(), launch.device_memory_limit(),
        [this](const std::string& error) { on_gpu_lost(error); }, [this] { session_.link().send_heartbeat(); });
  } catch (const Error& error) {
    on_gpu_lost(error.what());
  }
}

// The supervisor checks the GPU, and charges the exit to tasks only if the GPU is healthy.
void Worker::on_gpu_lost(const std::string& error) {
  if (current_task() != nullptr) {
    session_.lock();  // It is kept until the exit, so that no other task starts.
    executor_.publish_gpu_suspects();
  }
  control_block_.gpu_error.append(error);
  exit_worker(control_block_, control_block_.phase, {});
}

bool Worker::is_pipelined(const Function& function) {
  return gpu_tasks::gpu_task_kind(function.target) == gpu_tasks::GpuTaskKind::pipelined;
}

void Worker::prefetch_to_gpu(FunctionId function, const std::vector<Bytes>& blocks) {
  if (gpu_) gpu_->device_copies().expect(function, blocks);
}

// Logging may block, so it is not done under the session's lock.
void Worker::warn(std::string text) {
  session_.loop().post([text = std::move(text)] { log::warning("{}", text); });
}

}  // namespace weft::detail::worker
