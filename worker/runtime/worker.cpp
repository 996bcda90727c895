#include "worker/runtime/worker.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <wire.pb.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/never_destroyed.hpp"
#include "common/net/listener.hpp"
#include "common/os/limits.hpp"
#include "worker/gpu/placement/binding.hpp"
#include "worker/runtime/own_process.hpp"
#include "worker/runtime/process_exit.hpp"
#include "worker/runtime/signal_defaults.hpp"
#include "worker/supervisor/crash_recorder.hpp"

namespace weft::detail::worker {
namespace {

Worker* the_worker = nullptr;  // Set if the whole process is a worker.

/// The workers that share this process.
struct SharingWorkers {
  std::mutex mutex;
  std::map<ThreadGroup, Worker*> by_group;
};

SharingWorkers& sharing_workers() { return never_destroyed<SharingWorkers>(); }

// It is kept out of line, so that `Worker::instance` stays a few instructions in a worker process.
[[gnu::noinline]] Worker* worker_of_this_thread() {
  const ThreadGroup group = own_thread_group();
  if (group == ThreadGroup::none) return nullptr;
  SharingWorkers& workers = sharing_workers();
  const std::lock_guard lock{workers.mutex};
  const auto found = workers.by_group.find(group);
  return found != workers.by_group.end() ? found->second : nullptr;
}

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

Worker* Worker::instance() { return the_worker != nullptr ? the_worker : worker_of_this_thread(); }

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

  OwnProcess process{*block};
  std::unique_ptr<Worker> made;
  install_handlers_for_this_process([&] {
    supervisor::record_crashes(*block);
    exit_with_supervisor();
    made.reset(new Worker{process, launch});
    remove_files_at_exit(made->spill_io_.store());
    made->link_.drain_on_sigterm();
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

Worker& Worker::start_in_process(const wire::WorkerLaunch& launch, ProcessHooks& process) {
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, TaskExecutor::forget_current_thread);
  auto* worker = new Worker{process, launch};
  {
    const std::lock_guard lock{sharing_workers().mutex};
    sharing_workers().by_group[process.thread_group()] = worker;
  }
  worker->session_.loop().start_thread(worker->network_thread_name_.c_str());
  return *worker;
}

void Worker::close() {
  session_.loop().stop();
  {
    const Session::Lock lock{session_};
    core_.shut_down(make_failure(Failure::Kind::cancelled, "the task was cancelled because its cluster has ended."));
    executor_.close();
    pushes_.close();
    values_.close();
  }
  session_.close();
  spill_io_.close();
}

Worker::Worker(ProcessHooks& process, const wire::WorkerLaunch& launch)
    : process_{process},
      name_{launch.spec().name()},
      core_{*this,
            session_.futures(),
            session_.outbox(),
            {.name = name_,
             .slots = launch.spec().capacity().cpus(),
             .memory_limit = launch.spec().capacity().memory(),
             .thread_budget = thread_budget(launch.spec().capacity().cpus()),
             .is_replaceable = process.thread_group() == ThreadGroup::none}},
      spill_io_{session_, core_, process, launch},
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

void Worker::on_gpu_lost(const std::string& error) {
  if (current_task() != nullptr) {
    session_.lock();  // It is kept until the exit, so that no other task starts.
    executor_.publish_gpu_suspects();
  }
  process_.exit_at_gpu_error(error);
  std::abort();  // The compiler does not trust that a virtual function never returns.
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
