#include "launch/bootstrap/init.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <wire.pb.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "client/session/session.hpp"
#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/net/listener.hpp"
#include "common/os/launch_detection.hpp"
#include "common/os/limits.hpp"
#include "common/protocol/run_environment.hpp"
#include "launch/bootstrap/embedded_cluster.hpp"
#include "launch/bootstrap/in_process_cluster.hpp"
#include "launch/bootstrap/rendezvous.hpp"
#include "launch/bootstrap/result_layouts.hpp"
#include "launch/bootstrap/supervise.hpp"
#include "launch/config/plans.hpp"
#include "launch/slurm/login_shell.hpp"
#include "worker/runtime/openmp.hpp"
#include "worker/runtime/task_output.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail::launch {
namespace {

using Arguments = std::vector<std::string>;

constexpr std::size_t descriptors_for_client = 16;
constexpr Duration rank_join_timeout = std::chrono::seconds{10};
// If rank 0's own GPU is quarantined, it must wait to learn whether any other works. A hung GPU takes 30 s to detect.
constexpr Duration rank_join_timeout_with_probes = std::chrono::seconds{75};

std::shared_ptr<const supervisor::Program> this_program(const Arguments& arguments) {
  return std::make_shared<const supervisor::Program>("/proc/self/exe", arguments);
}

// Exits instead of throwing: few programs catch an exception from init, and a job's log should end with the fix rather
// than a core dump.
[[noreturn]] void refuse_to_start(const std::string& why) {
  log::error("{}", why);
  std::exit(1);
}

// Runs one step of starting an embedded cluster. If a `ulimit` makes the step fail, exits with a message that names it.
template <class Step>
auto exit_if_ulimit_stops(Step step) {
  try {
    return step();
  } catch (const std::exception& error) {
    if (const std::string why = with_limit(error); why.find("`ulimit -") != std::string::npos) refuse_to_start(why);
    throw;
  }
}

// Exits unless some worker has a GPU. A rank that cannot see the other ranks' GPUs continues without one, so only the
// whole cluster's status shows that none works.
void require_healthy_gpu(const Client& client) {
  wire::Request request;
  request.set_status(true);
  const auto status = nlohmann::json::parse(Session::of(client).request(request)->text());
  for (const auto& worker : status.at("workers")) {
    if (!worker.at("gpu").is_null()) return;
  }
  std::set<std::string> hosts;
  for (const auto& device : status.at("quarantined_gpus")) hosts.insert(device.at("host").get<std::string>());
  refuse_to_start(fmt::format(
      "no rank has a GPU that works: each failed its health check, as reported above. Submit again with --exclude={}. "
      "To run on CPUs alone, set WEFT_GPUS=none.",
      joined({hosts.begin(), hosts.end()}, ",")));
}

void warn_of_late_workers(const Client& client) {
  wire::Request request;
  request.set_workers(0);
  log::warning("continuing without the workers that have not joined yet. They may still join. {}",
               Session::of(client).request(request)->text());
}

// The cluster also stops if the program calls exit(), so that other ranks hear of the end and the tasks' output is
// written. If the cluster cannot start, this tells the ranks that wait at `rendezvous`, if any, and exits.
template <class Cluster>
std::shared_ptr<Cluster> start_cluster(const scheduler::Scheduler::Settings& scheduler,
                                       supervisor::Supervisor::Settings workers,
                                       const Rendezvous* rendezvous = nullptr) {
  std::shared_ptr<Cluster> cluster;
  try {
    require_descriptors(descriptors_for_client + 16 + 8 * workers.workers.size(),
                        "a cluster of " + counted(workers.workers.size(), "worker"));
    cluster = std::make_shared<Cluster>(scheduler, std::move(workers));
  } catch (const std::exception& error) {
    if (rendezvous != nullptr) rendezvous->announce_failure(with_limit(error));
    refuse_to_start(with_limit(error));
  }
  run_at_exit([weak = std::weak_ptr{cluster}](int status) {
    if (const auto alive = weak.lock()) alive->stop(ending_by_exit(status));
  });
  return cluster;
}

template <class Cluster>
Client start_local_cluster(const Settings& settings, const slurm::LaunchInfo& launch_info, const Arguments& arguments,
                           ProcessLayout layout) {
  // Outside a job, log only warnings. A job's output is read afterwards, and should say what its workers were given.
  if (launch_info.job_id.empty()) log::set_default_level(log::Level::warning);
  scheduler::Scheduler::Settings scheduler = plan_scheduler(settings);
  supervisor::Supervisor::Settings workers = plan_workers(
      settings, launch_info,
      {.name = "worker", .process_per_cpu = layout == ProcessLayout::process_per_cpu, .arguments = arguments});
  if (!workers.refusal.empty()) refuse_to_start(workers.refusal);
  // No other process can join a local cluster, so it listens on the loopback interface, whatever --host or --interface
  // say.
  scheduler.host = interface_address("lo");
  scheduler.supervisors = 1;
  workers.data_host.clear();
  workers.program = this_program(arguments);
  const std::size_t count = workers.workers.size();

  const auto cluster = start_cluster<Cluster>(scheduler, std::move(workers));
  return exit_if_ulimit_stops([&] {
    Client client = connect_client(cluster->destination(), arguments, [cluster] { cluster->stop(); });
    client.wait_for_workers(count, forever);
    cluster->started();
    return client;
  });
}

// The workers of a running cluster restart for each new run. Waiting for them lets `Client::workers` and `Client::run`
// find them, as on a local cluster.
Client join_running_cluster(const Settings& settings, const Arguments& arguments) {
  require_descriptors(descriptors_for_client, "a client");
  Client client = connect_client(plan_destination(settings), arguments);
  wire::Request request;
  request.set_whole_cluster(true);
  if (!Session::of(client).request(request, Clock::now() + rank_join_timeout)) warn_of_late_workers(client);
  return client;
}

supervisor::Supervisor::Settings plan_rank(const Settings& settings, const slurm::LaunchInfo& launch_info,
                                           const Arguments& arguments) {
  supervisor::Supervisor::Settings workers =
      plan_workers(settings, launch_info,
                   {.name = fmt::format("rank-{}", launch_info.rank), .arguments = arguments, .forms_cluster = true});
  workers.program = this_program(arguments);
  workers.ends_with_scheduler = true;
  return workers;
}

/// Supervises the workers of a rank other than rank 0, and returns that rank's exit status.
int serve_as_rank(const Settings& settings, const slurm::LaunchInfo& launch_info, const Arguments& arguments,
                  const std::string& file) {
  supervisor::Supervisor::Settings workers = plan_rank(settings, launch_info, arguments);
  if (!workers.refusal.empty()) refuse_to_start(workers.refusal);
  const Rendezvous rendezvous{launch_info, file};
  workers.destination = plan_destination(settings);
  workers.destination.file = rendezvous.file();
  workers.destination.run = launch_info.run_key;
  workers.destination.silence_limit = workers.destination.connect_timeout;
  if (const auto failure = rendezvous.await_scheduler(workers.destination.connect_timeout)) {
    log::error("rank {} ends, because {}", launch_info.rank, failure->reason);
    return failure->exit_status;
  }
  return exit_if_ulimit_stops([&] { return supervise(std::move(workers), {}); });
}

/// Forms a cluster from the ranks of srun or mpirun. Rank 0 runs the scheduler and returns the client. Every other rank
/// supervises workers and then exits.
Client join_ranks(const Settings& settings, const slurm::LaunchInfo& launch_info, const Arguments& arguments) {
  const std::string file =
      settings.given("scheduler-file")
          .value_or(fmt::format("weft-{}.json", launch_info.job_id.empty() ? launch_info.run_key : launch_info.job_id));
  if (launch_info.rank != 0) std::exit(serve_as_rank(settings, launch_info, arguments, file));

  const Rendezvous rendezvous{launch_info, file};
  supervisor::Supervisor::Settings workers{};
  scheduler::Scheduler::Settings scheduler;
  try {
    workers = plan_rank(settings, launch_info, arguments);
    scheduler = plan_scheduler(settings);
    scheduler.scheduler_file = std::filesystem::absolute(file);
  } catch (const std::exception& error) {
    rendezvous.announce_failure(with_limit(error));
    throw;
  }
  if (!workers.refusal.empty()) {
    rendezvous.announce_failure(workers.refusal);
    refuse_to_start(workers.refusal);
  }
  const bool has_quarantined_gpu = !workers.quarantined.empty();
  scheduler.run = launch_info.run_key;
  scheduler.supervisors = static_cast<std::size_t>(launch_info.size);
  raise_descriptor_limit();
  const auto cluster = start_cluster<EmbeddedCluster>(scheduler, std::move(workers), &rendezvous);
  Client client = connect_client(cluster->destination(), arguments, [cluster] { cluster->stop(); });
  wire::Request request;
  request.set_whole_cluster(true);
  if (!Session::of(client).request(
          request, Clock::now() + (has_quarantined_gpu ? rank_join_timeout_with_probes : rank_join_timeout)))
    warn_of_late_workers(client);
  if (has_quarantined_gpu) require_healthy_gpu(client);
  cluster->started();
  return client;
}

}  // namespace

void serve_if_worker() {
  gpu::serve_probe_if_asked();
  if (worker::Worker::instance() != nullptr)
    throw Error{"weft::init was called inside a task. Use weft::get_client() there."};
  if (const std::optional<std::string> control_block_fd = environment_variable(supervisor::worker_variable)) {
    const int descriptor = whole_integer<int>(*control_block_fd).value_or(-1);
    const supervisor::SharedControlBlock shared{FileDescriptor{::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)}};
    try {
      worker::find_openmp();
      worker::name_tasks_in_output();
      worker::Worker::serve(FileDescriptor{descriptor});
    } catch (const std::exception& error) {
      // The supervisor reports the error. The process exits here, since `main` must not continue as if it were the
      // client.
      shared->exit_reason.append(with_limit(error));
      shared->phase = supervisor::ControlBlock::Phase::refused;
      ::_exit(1);
    }
  }
}

Arguments arguments_of(int argc, const char* const* argv) {
  if (argc < 1 || argv == nullptr) return {program_invocation_name};
  return {argv, argv + argc};
}

Client start_client(const Settings& settings, const Arguments& arguments, ProcessLayout layout) {
  const slurm::LaunchInfo launch_info = slurm::detect_launch();
  const bool in_process = settings.toggle("in-process");
  if (in_process && launch_info.is_multi_rank())
    refuse_to_start(
        in_process_conflict(fmt::format("the program was started as {} ranks", launch_info.size), "Start one rank"));
  if (in_process && settings.given("scheduler-file"))
    refuse_to_start(in_process_conflict("a scheduler file names a cluster of other processes",
                                        "Run the program without that file"));
  if (launch_info.is_multi_rank()) return join_ranks(settings, launch_info, arguments);
  if (settings.given("scheduler-file")) return join_running_cluster(settings, arguments);
  if (launch_info.place == slurm::Place::login_shell && launch_info.launcher == slurm::Launcher::none)
    refuse_to_start(slurm::login_shell_refusal(launch_info, arguments));
  return in_process ? start_local_cluster<InProcessCluster>(settings, launch_info, arguments, layout)
                    : start_local_cluster<EmbeddedCluster>(settings, launch_info, arguments, layout);
}

void run_at_exit(std::function<void(int status)> action) {
  struct Hook {
    pid_t owner;
    std::function<void(int)> action;
  };
  const auto run = [](int status, void* argument) {
    const std::unique_ptr<Hook> hook{static_cast<Hook*>(argument)};
    if (::getpid() == hook->owner) hook->action(status);
  };
  ::on_exit(run, new Hook{::getpid(), std::move(action)});
}

Client connect_client(ConnectOptions destination, const Arguments& arguments, std::function<void()> on_close) {
  wire::Program program;
  std::error_code ignored;
  program.set_build(build_fingerprint());
  program.set_path(std::filesystem::read_symlink("/proc/self/exe", ignored));
  program.set_folder(std::filesystem::current_path(ignored));
  for (const std::string& argument : arguments) program.add_arguments(argument);
  add_variables(current_environment(), program);
  Client client = Session::connect(
      std::move(destination), [program](wire::Hello& hello) { *hello.mutable_client()->mutable_program() = program; },
      std::move(on_close));
  check_result_layouts(client);
  return client;
}

}  // namespace weft::detail::launch

weft::Client weft::init(int argc, const char* const* argv, const Options& options) {
  namespace launch = detail::launch;
  launch::serve_if_worker();
  try {
    return launch::start_client(launch::Settings{options}, launch::arguments_of(argc, argv),
                                launch::ProcessLayout::process_per_cpu);
  } catch (const std::exception& error) {
    if (const std::string why = detail::with_limit(error); why != error.what()) throw Error{why};
    throw;
  }
}
