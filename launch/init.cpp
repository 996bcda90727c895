#include "launch/init.hpp"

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
#include "common/os/limits.hpp"
#include "common/protocol/run_environment.hpp"
#include "launch/own_cluster.hpp"
#include "launch/plans.hpp"
#include "launch/result_layouts.hpp"
#include "launch/serve.hpp"
#include "worker/runtime/openmp.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail {
namespace {

using Arguments = std::vector<std::string>;

constexpr std::size_t descriptors_for_client = 16;
constexpr Duration patience_for_ranks = std::chrono::seconds{10};
// Without a card of its own, rank 0 must know of the others, and a hung one takes 30 s to be found out.
constexpr Duration patience_for_probes = std::chrono::seconds{75};

std::shared_ptr<const Program> this_program(const Arguments& arguments) {
  return std::make_shared<const Program>("/proc/self/exe", arguments);
}

// Not an exception: few programs catch one from init, and a job's log should end with the fix, not a core dump.
[[noreturn]] void refuse_to_start(const std::string& why) {
  log::error("{}", why);
  std::exit(1);
}

// Does a step in the start of the program's own cluster, and exits if a `ulimit` stops it.
template <class Step>
auto starting(Step step) {
  try {
    return step();
  } catch (const std::exception& error) {
    if (const std::string why = with_limit(error); why.find("`ulimit -") != std::string::npos) refuse_to_start(why);
    throw;
  }
}

// Or the other ranks would wait for a scheduler until the death timeout.
void send_ranks_home(const std::string& file, const std::string& run) {
  try {
    write_scheduler_file(file_of_run(file, run), {{host_name(), 1}, {}, {}, run});
  } catch (const Error& error) {
    log::warning("the other ranks cannot be told, and will wait until --death-timeout: {}", error.what());
  }
}

// A rank that cannot see the others' cards goes on without its own, so only the whole cluster shows that none is left.
void check_some_card_works(const Client& client) {
  wire::Request request;
  request.set_status(true);
  const auto status = nlohmann::json::parse(Session::of(client).request(request)->text());
  for (const auto& worker : status.at("workers")) {
    if (!worker.at("gpu").is_null()) return;
  }
  std::set<std::string> hosts;
  for (const auto& card : status.at("quarantined_gpus")) hosts.insert(card.at("host").get<std::string>());
  refuse_to_start(fmt::format(
      "no rank has a GPU that works: each failed its health check, as reported above. Submit again with --exclude={}. "
      "To run on CPUs alone, set WEFT_GPUS=none.",
      joined({hosts.begin(), hosts.end()}, ",")));
}

void warn_of_late_workers(const Client& client) {
  wire::Request request;
  request.set_workers(0);
  log::warning("going on without the late workers, which may still join. {}",
               Session::of(client).request(request)->text());
}

// It also stops if the program calls exit(), so that other ranks hear of the end and the tasks' output is written.
std::shared_ptr<OwnCluster> start_own_cluster(const Scheduler::Settings& scheduler, Supervisor::Settings workers) {
  std::shared_ptr<OwnCluster> cluster;
  try {
    require_descriptors(descriptors_for_client + 16 + 8 * workers.seats.size(),
                        "a cluster of " + counted(workers.seats.size(), "worker"));
    cluster = std::make_shared<OwnCluster>(scheduler, std::move(workers));
  } catch (const std::exception& error) {
    if (!scheduler.scheduler_file.empty()) send_ranks_home(scheduler.scheduler_file, scheduler.run);
    refuse_to_start(with_limit(error));
  }
  run_at_exit([weak = std::weak_ptr{cluster}] {
    if (const auto alive = weak.lock()) alive->stop();
  });
  return cluster;
}

Client start_local_cluster(const Settings& settings, const slurm::Placement& placement, const Arguments& arguments,
                           Spread spread) {
  // A job's output is read afterwards, and should say what its workers were given.
  if (placement.job_id.empty()) log::set_default_level(log::Level::warning);
  Scheduler::Settings scheduler = plan_scheduler(settings);
  Supervisor::Settings workers = plan_workers(
      settings, placement,
      {.name = "worker", .many_processes = spread == Spread::process_for_each_cpu, .arguments = arguments});
  if (!workers.refusal.empty()) refuse_to_start(workers.refusal);
  // Nothing else can join, so nothing else need reach it, whatever --host or --interface say for other clusters.
  scheduler.host = interface_address("lo");
  scheduler.supervisors = 1;
  workers.data_host.clear();
  workers.program = this_program(arguments);
  const std::size_t count = workers.seats.size();

  const auto cluster = start_own_cluster(scheduler, std::move(workers));
  return starting([&] {
    Client client = connect_client(cluster->destination(), arguments, [cluster] { cluster->stop(); });
    client.wait_for_workers(count, forever);
    cluster->started();
    return client;
  });
}

// The workers restart for a new run. Waiting for them lets `workers` and `run` find them, as on a local cluster.
Client join_standing_cluster(const Settings& settings, const Arguments& arguments) {
  require_descriptors(descriptors_for_client, "a client");
  Client client = connect_client(plan_destination(settings), arguments);
  wire::Request request;
  request.set_whole_cluster(true);
  if (!Session::of(client).request(request, Clock::now() + patience_for_ranks)) warn_of_late_workers(client);
  return client;
}

Client join_ranks(const Settings& settings, const slurm::Placement& placement, const Arguments& arguments) {
  const std::string file =
      settings.text("scheduler-file")
          .value_or(fmt::format("weft-{}.json", placement.job_id.empty() ? placement.run_key : placement.job_id));
  Supervisor::Settings workers =
      plan_workers(settings, placement,
                   {.name = fmt::format("rank-{}", placement.rank), .arguments = arguments, .forms_cluster = true});
  if (!workers.refusal.empty()) {
    if (placement.rank == 0) send_ranks_home(file, placement.run_key);
    refuse_to_start(workers.refusal);
  }
  const bool has_bad_card = !workers.quarantined.empty();
  workers.program = this_program(arguments);
  workers.ends_with_scheduler = true;
  if (placement.rank != 0) {
    workers.destination = plan_destination(settings);
    workers.destination.file = file_of_run(file, placement.run_key);
    workers.destination.run = placement.run_key;
    workers.destination.silence_limit = workers.destination.patience;
    std::exit(starting([&] { return supervise(std::move(workers), {}); }));
  }

  Scheduler::Settings scheduler = plan_scheduler(settings);
  scheduler.scheduler_file = std::filesystem::absolute(file);
  scheduler.run = placement.run_key;
  scheduler.supervisors = static_cast<std::size_t>(placement.size);
  raise_descriptor_limit();
  const auto cluster = start_own_cluster(scheduler, std::move(workers));
  Client client = connect_client(cluster->destination(), arguments, [cluster] { cluster->stop(); });
  wire::Request request;
  request.set_whole_cluster(true);
  if (!Session::of(client).request(request, Clock::now() + (has_bad_card ? patience_for_probes : patience_for_ranks)))
    warn_of_late_workers(client);
  if (has_bad_card) check_some_card_works(client);
  cluster->started();
  return client;
}

}  // namespace

void serve_if_worker() {
  gpu::serve_probe_if_asked();
  if (Worker::instance() != nullptr) throw Error{"weft::init was called inside a task. Use weft::get_client() there."};
  if (const std::optional<std::string> board = environment_variable(worker_variable)) {
    const int descriptor = whole_integer<int>(*board).value_or(-1);
    const SharedBoard shared{FileDescriptor{::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)}};
    try {
      find_openmp();
      Worker::serve(FileDescriptor{descriptor});
    } catch (const std::exception& error) {
      // The supervisor reports it. The program's own `main` must not go on as if it were the client.
      shared->last_words.append(with_limit(error));
      shared->phase = Board::Phase::ends_refused;
      ::_exit(1);
    }
  }
}

Arguments arguments_of(int argc, const char* const* argv) {
  if (argc < 1 || argv == nullptr) return {program_invocation_name};
  return {argv, argv + argc};
}

Client start_client(const Settings& settings, const Arguments& arguments, Spread spread) {
  const slurm::Placement placement = slurm::detect_placement();
  if (placement.one_of_several()) return join_ranks(settings, placement, arguments);
  if (settings.text("scheduler-file")) return join_standing_cluster(settings, arguments);
  if (placement.launcher == slurm::Launcher::login_shell) refuse_to_start(slurm::login_shell_refusal(arguments));
  return start_local_cluster(settings, placement, arguments, spread);
}

void run_at_exit(std::function<void()> action) {
  struct Hook {
    pid_t owner;
    std::function<void()> action;
  };
  const auto run = [](int, void* argument) {
    const std::unique_ptr<Hook> hook{static_cast<Hook*>(argument)};
    if (::getpid() == hook->owner) hook->action();
  };
  ::on_exit(run, new Hook{::getpid(), std::move(action)});
}

Client connect_client(ConnectOptions destination, const Arguments& arguments, std::function<void()> afterwards) {
  wire::Program program;
  std::error_code ignored;
  program.set_build(build_fingerprint());
  program.set_path(std::filesystem::read_symlink("/proc/self/exe", ignored));
  program.set_folder(std::filesystem::current_path(ignored));
  for (const std::string& argument : arguments) program.add_arguments(argument);
  add_variables(current_environment(), program);
  Client client = Session::connect(
      std::move(destination), [program](wire::Hello& hello) { *hello.mutable_client()->mutable_program() = program; },
      std::move(afterwards));
  check_result_layouts(client);
  return client;
}

}  // namespace weft::detail

weft::Client weft::init(int argc, const char* const* argv, const Options& options) {
  using namespace detail;
  serve_if_worker();
  try {
    return start_client(Settings{options}, arguments_of(argc, argv), Spread::process_for_each_cpu);
  } catch (const std::exception& error) {
    if (const std::string why = with_limit(error); why != error.what()) throw Error{why};
    throw;
  }
}
