#include "launch/bootstrap/in_process_cluster.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include <weft/error.hpp>

#include "common/base/hash.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/net/listener.hpp"
#include "common/os/running_time.hpp"
#include "common/protocol/flush_request.hpp"
#include "launch/bootstrap/embedded_cluster.hpp"
#include "worker/exec/subreaper.hpp"
#include "worker/gpu_tasks/worker_gpu.hpp"
#include "worker/runtime/openmp.hpp"
#include "worker/runtime/signal_defaults.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail::launch {
namespace {

using namespace std::chrono_literals;
using Cause = scheduler::RunEnding::Cause;
using Workers = std::vector<InProcessWorker*>;

constexpr Duration scheduler_stop_timeout = 3s;
// How long the cancelled tasks have to return when the cluster stops.
constexpr Duration task_stop_timeout = 1s;
constexpr std::string_view how_to_isolate = "Unset WEFT_IN_PROCESS to have only the task fail";

scheduler::Scheduler::Settings without_time_limits(scheduler::Scheduler::Settings settings) {
  settings.worker_ttl = settings.no_workers_timeout = forever;
  settings.idle_timeout = {};
  return settings;
}

// The CUDA runtime of the program's own code takes the first visible GPU, and reads that variable once.
void select_gpu(const std::vector<supervisor::WorkerPlan>& plans) {
  const auto count = std::ranges::count_if(plans, [](const auto& plan) { return plan.gpu.has_value(); });
  if (count == 0) return;
  if (count > 1) {
    throw Error{in_process_conflict(fmt::format("each of the {} GPUs needs a process of its own", count),
                                    "Set WEFT_GPUS to the number of one GPU or to none")};
  }
  if (gpu_tasks::WorkerGpu::instance() != nullptr) {
    throw Error{in_process_conflict("an earlier cluster of this process keeps the GPU",
                                    "Call weft::init once, or set WEFT_GPUS=none")};
  }
  for (const supervisor::WorkerPlan& plan : plans) {
    if (plan.gpu) ::setenv("CUDA_VISIBLE_DEVICES", plan.gpu->uuid.c_str(), 1);
  }
}

template <class Condition>
bool await(Duration timeout, Condition condition) {
  for (const Time deadline = running_time() + timeout; !condition(); std::this_thread::sleep_for(200us)) {
    if (running_time() >= deadline) return false;
  }
  return true;
}

std::size_t live_threads(const Workers& workers) {
  std::size_t count = 0;
  for (const InProcessWorker* worker : workers) count += worker->live_threads();
  return count;
}

// Exit handlers run in reverse order, so this one precedes the destructors of all static objects that exist now.
void skip_destructors_while_tasks_run(const Workers& workers) {
  struct Watch {
    pid_t owner;
    Workers workers;
  };
  const auto check = [](int status, void* argument) {
    const std::unique_ptr<Watch> watch{static_cast<Watch*>(argument)};
    if (::getpid() == watch->owner && live_threads(watch->workers) != 0) exit_beside_tasks(status);
  };
  ::on_exit(check, new Watch{::getpid(), workers});
}

}  // namespace

std::string in_process_conflict(std::string_view conflict, std::string_view fix) {
  return fmt::format("WEFT_IN_PROCESS asks for a cluster in one process, but {}. {}, or turn WEFT_IN_PROCESS off.",
                     conflict, fix);
}

InProcessCluster::InProcessCluster(const scheduler::Scheduler::Settings& scheduler,
                                   supervisor::Supervisor::Settings workers)
    : settings_{std::move(workers)},
      key_{hash_bytes(make_token())},
      scheduler_{loop_, without_time_limits(scheduler), [this] { scheduler_ended_.set_value(); }} {
  select_gpu(settings_.workers);
  exclude_pauses();
  raise_descriptor_limit();
  worker::find_openmp();
  worker::remember_signal_mask();
  declare_workers();
  try {
    loop_.start_thread("weft-scheduler");
    start_workers();
    watch_for_uncaught_exceptions();
    signal_hook_.emplace([this] { save(); });
  } catch (...) {
    // The threads that did start use members which are about to be destroyed.
    for (InProcessWorker* worker : workers_) worker->close();
    loop_.stop();
    throw;
  }
}

InProcessCluster::~InProcessCluster() { stop(); }

ConnectOptions InProcessCluster::destination() const {
  return embedded_scheduler_destination(scheduler_.connection_info());
}

// The scheduler learns from a supervisor which workers there will be, and so can fail a task that none of them can
// take.
void InProcessCluster::declare_workers() {
  const auto introduce = [this](wire::Hello& hello) {
    wire::SupervisorHello& own = *hello.mutable_supervisor();
    own.set_key(key_);
    own.set_job(settings_.job);
    for (const std::string& argument : settings_.program->arguments()) own.add_arguments(argument);
    for (const supervisor::WorkerPlan& plan : settings_.workers) encode_worker_spec(plan, *own.add_specs());
  };
  const auto welcomed = [this](const wire::Welcome&) {
    supervisor::SchedulerReporter reporter;
    reporter.on_connected(*link_);
    for (const gpu::Quarantine& quarantine : settings_.quarantined) reporter.report_quarantine(quarantine);
  };
  const auto lost = [this](const SchedulerLink::Loss& loss) { scheduler_.shutdown({Cause::failed, loss.reason}); };
  const auto message = [this](const wire::Envelope& envelope, Decoder&) {
    if (envelope.control().flush()) link_->send(flush_reply());
  };
  link_.emplace(loop_, destination(), SchedulerLink::Handlers{introduce, welcomed, message, lost});
}

void InProcessCluster::start_workers() {
  peers_ = std::make_shared<InProcessWorker::Peers>(settings_.workers.size(), [this](const std::string& why) {
    loop_.post([this, why] { scheduler_.shutdown({Cause::failed, why}); });
  });
  for (const supervisor::WorkerPlan& plan : settings_.workers)
    workers_.push_back(&InProcessWorker::start(make_launch(plan), peers_));
}

wire::WorkerLaunch InProcessCluster::make_launch(const supervisor::WorkerPlan& plan) const {
  wire::WorkerLaunch launch = supervisor::Supervisor::basic_launch(settings_, plan);
  launch.set_connection_info(scheduler_.connection_info().to_json());
  launch.set_supervisor(key_);
  launch.set_silence_limit_ns(std::chrono::nanoseconds{forever}.count());
  return launch;
}

// Runs on a fatal signal.
void InProcessCluster::save() {
  for (InProcessWorker* worker : workers_) {
    if (worker->thread_group() == FatalSignalHook::crashed_group()) {
      log::error(
          "a task has crashed on worker {}, which ends the program because its workers are threads. Run it in a "
          "debugger to see where. {}.",
          worker->name(), how_to_isolate);
    }
    worker->remove_files();
  }
  save_scheduler(loop_, scheduler_);
}

void InProcessCluster::stop(const scheduler::RunEnding& ending) {
  if (stopped_.exchange(true)) return;
  // Only exit() brings a task here. Shutting down would make the client's waits throw, which would hide the cause.
  if (const worker::Worker* worker = worker::Worker::instance()) {
    log::error("a task has called exit on worker {}, which ends the program because its workers are threads. {}.",
               worker->name(), how_to_isolate);
    for (InProcessWorker* each : workers_) each->remove_files();
    save_scheduler(loop_, scheduler_, {Cause::failed, "a task called exit."});
    exit_beside_tasks(1);
  }
  scheduler_.await_checkpoint();
  loop_.post([this, ending] { scheduler_.shutdown(ending); });
  const std::future<void> ended = scheduler_ended_.get_future();
  await(scheduler_stop_timeout, [&] { return ended.wait_for(1ms) == std::future_status::ready; });
  signal_hook_.reset();
  close_workers();
  loop_.stop();
  if (ending.exit_status_is_unknown) add_exit_status_later(scheduler_.report_file());
}

void InProcessCluster::close_workers() {
  for (InProcessWorker* worker : workers_) worker->close();
  peers_->setups.close();
  const bool have_ended = await(task_stop_timeout, [&] { return live_threads(workers_) == 0; });
  exec::Subreaper::clear_pool();
  if (have_ended) return;
  log::warning(
      "the cluster has ended with {} still running, which WEFT_IN_PROCESS cannot kill. If the program exits first, it "
      "skips the destructors of static objects. Let long tasks poll weft::this_task::stop_requested().",
      counted(live_threads(workers_), "task"));
  skip_destructors_while_tasks_run(workers_);
}

}  // namespace weft::detail::launch
