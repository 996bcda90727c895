// A seeded simulation of ClusterCore together with the real SchedulerCore. Supervisors, workers and clients are small
// models, which join, fall silent, die, retire and reconnect at random. Each connection keeps its messages in order, as
// TCP does, but connections are served in a random order.

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/check.hpp"
#include "common/base/number.hpp"
#include "common/os/process.hpp"
#include "scheduler/cluster/cluster_core.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/cluster/messages.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;

constexpr Duration tick_interval = 250ms;

/// The function id of a build's tasks. A worker that is sent another build's task fails the scenario.
FunctionId function_of(const std::string& build) { return FunctionId{2U * static_cast<unsigned>(build.at(0)) + 1}; }

struct EndOfStream {};

struct SimConnection {
  MemberId id = 0;
  std::deque<std::variant<wire::Envelope, Report, EndOfStream>> to_scheduler;
  std::deque<std::variant<wire::Envelope, Orders, EndOfStream>> to_process;
  bool open = true;     // As the scheduler sees it.
  bool silent = false;  // The process sends no heartbeats: it is frozen, dead, or has given this connection up.
};

struct SimWorker {
  SimConnection* connection = nullptr;
  std::uint32_t pid = 0;
  std::string build{};
  std::deque<TaskId> tasks{};
  std::uint64_t finished = 0;
  bool asked_to_retire = false;
};

struct SimSupervisor {
  messages::SupervisorOptions hello;
  std::optional<wire::Program> program{};  // Given at the start, or else by the scheduler.
  SimConnection* connection = nullptr;
  std::map<std::string, SimWorker> workers{};
  bool retiring = false;
  bool ended = false;
};

struct SimClient {
  std::string build;
  bool detaches = false;  // It gives its tasks to fire_and_forget and leaves at once.
  SimConnection* connection = nullptr;
  std::set<TaskId> awaited{};
  bool ended = false;
};

/// How often the scenarios reached the situations that they are meant to cover.
struct Coverage {
  std::uint64_t runs = 0;
  std::uint64_t queued_clients = 0;
  std::uint64_t values = 0;
  std::uint64_t losses = 0;
  std::map<int, std::uint64_t> dismissals;  // By kind of notice.
};

class MembershipSimulation {
 public:
  MembershipSimulation(std::uint64_t seed, Coverage& coverage)
      : random_{seed},
        coverage_{coverage},
        // With few steps per pass, SchedulerCore is often behind when the next client could be admitted.
        core_{{.steps_per_pass = one_in(2) ? std::size_t{8192} : 1 + below(4)}},
        cluster_{{.worker_ttl = 2s, .run_id_seed = seed}, core_} {}

  void run() {
    for (int left = 250; left > 0; --left) {
      if (one_in(4)) disturb();
      step();
    }

    // Progress: without further faults, one healthy supervisor is enough for every client to be served.
    start_supervisor({.key = ++last_key_, .workers = {"healthy"}, .follows_client = true}, std::nullopt);
    run_until([&] {
      return std::ranges::all_of(clients_, &SimClient::ended) && !cluster_.programs().has_run() &&
             !core_.has_pending_tasks() && !cluster_.membership().has_retiring_workers();
    });

    // No leak: once every process has ended, the scheduler remembers no member and no task.
    for (SimSupervisor& supervisor : supervisors_) end_supervisor(supervisor);
    run_until([&] { return cluster_.membership().size() == 0 && !core_.is_behind(); });
    WEFT_CHECK(core_.counts().held == 0 && held_executables_.empty());
    WEFT_CHECK(std::ranges::none_of(connections_, &SimConnection::open));
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t n) { return below(n) == 0; }
  std::string random_build() { return {static_cast<char>('a' + below(3))}; }

  template <class Condition>
  void run_until(Condition is_done) {
    for (int steps = 0; !is_done(); ++steps) {
      const bool makes_progress = steps < 5000;
      WEFT_CHECK(makes_progress);
      step();
    }
  }

  void step() {
    for (SimConnection& connection : connections_) {
      if (connection.open && !connection.to_scheduler.empty() && one_in(2)) read_from(connection);
    }
    if (one_in(4)) tick();
    if (!one_in(3)) pass();
    for (SimClient& client : clients_) step_client(client);
    for (SimSupervisor& supervisor : supervisors_) step_supervisor(supervisor);
    cluster_.check_invariants();
  }

  // The scheduler's side, which does what Server does.

  SimConnection* connect(const wire::Envelope& hello) {
    SimConnection& connection = connections_.emplace_back();
    connection.id = connections_.size();
    connection.to_scheduler.emplace_back(hello);
    cluster_.on_connected(connection.id, tick_interval);
    return &connection;
  }

  /// ClusterCore must not address a connection that it knows to be closed.
  SimConnection& open_connection(MemberId id) {
    WEFT_CHECK(connections_.at(id - 1).open);
    return connections_.at(id - 1);
  }

  void read_from(SimConnection& connection) {
    auto message = std::move(connection.to_scheduler.front());
    connection.to_scheduler.pop_front();
    if (const auto* envelope = std::get_if<wire::Envelope>(&message)) {
      cluster_.on_message(cluster_.on_received(connection.id, *envelope, tick_interval), *envelope, now_);
    } else if (auto* report = std::get_if<Report>(&message)) {
      cluster_.on_report(cluster_.on_received(connection.id, {}, tick_interval), *report, now_);
    } else {
      connection.open = false;
      cluster_.on_disconnected(connection.id, now_);
    }
    run_commands();
  }

  void tick() {
    now_ += tick_interval;
    cluster_.tick(now_, tick_interval, [this](MemberId id) { return !open_connection(id).silent; });
    run_commands();
  }

  void pass() {
    cluster_.pass(now_);
    core_.check_invariants();  // Some of them hold only right after a pass.
    run_commands();
    for (const PeerId peer : core_.take_recipients()) {
      const Member* member = cluster_.membership().find_peer(peer);
      if (member == nullptr || !member->connected) continue;
      while (Orders* orders = core_.next_orders(peer))
        open_connection(member->id).to_process.emplace_back(std::exchange(*orders, {}));
    }
    (void)core_.take_warnings();
  }

  void run_commands() {
    for (const ClusterCommand& command : cluster_.take_commands()) {
      if (const auto* send = std::get_if<SendMessage>(&command)) {
        if (send->envelope.has_close_notice()) ++coverage_.dismissals[send->envelope.close_notice().kind()];
        // A worker that is kept for a new run may be disconnected, and is sent the run's folder all the same.
        if (send->envelope.control().has_folder()) continue;
        open_connection(send->member).to_process.emplace_back(send->envelope);
      } else if (const auto* program = std::get_if<SendProgram>(&command)) {
        wire::Envelope envelope;
        *envelope.mutable_control()->mutable_program() = program->program;
        open_connection(program->supervisor).to_process.emplace_back(envelope);
      } else if (const auto* close = std::get_if<CloseConnection>(&command)) {
        SimConnection& connection = open_connection(close->member);
        connection.open = false;
        connection.to_process.emplace_back(EndOfStream{});
      } else if (const auto* hold = std::get_if<HoldExecutable>(&command)) {
        held_executables_.insert(hold->client);
        ++coverage_.queued_clients;
      } else if (const auto* release = std::get_if<ReleaseExecutable>(&command)) {
        held_executables_.erase(release->client);
      }
      coverage_.runs += std::holds_alternative<BeginRun>(command);
      coverage_.losses += std::holds_alternative<RecordLoss>(command);
    }
  }

  // The processes.

  /// Takes a process's next message, unless it is frozen or happens not to read in this step.
  std::optional<std::variant<wire::Envelope, Orders, EndOfStream>> receive(SimConnection& connection) {
    if (connection.silent || connection.to_process.empty() || one_in(3)) return std::nullopt;
    auto message = std::move(connection.to_process.front());
    connection.to_process.pop_front();
    return message;
  }

  static void close_connection(SimConnection& connection) {
    connection.silent = true;
    connection.to_scheduler.emplace_back(EndOfStream{});
  }

  void start_client() {
    SimClient& client = clients_.emplace_back(SimClient{random_build(), one_in(3)});
    client.connection = connect(messages::client_hello(client.build));
  }

  static void end_client(SimClient& client) {
    if (!std::exchange(client.ended, true)) close_connection(*client.connection);
  }

  void step_client(SimClient& client) {
    const auto message = receive(*client.connection);
    if (!message) return;
    if (const auto* orders = std::get_if<Orders>(&*message)) {
      for (const Result& result : orders->results) {
        WEFT_CHECK(client.awaited.erase(result.id) == 1);
        coverage_.values += result.kind == Result::Kind::value;
      }
      if (client.awaited.empty()) end_client(client);
    } else if (const auto* envelope = std::get_if<wire::Envelope>(&*message); envelope && envelope->has_welcome()) {
      submit_tasks(client, PeerId{envelope->welcome().peer()});
    } else {
      end_client(client);
    }
  }

  void submit_tasks(SimClient& client, PeerId peer) {
    Report report;
    for (std::uint64_t sequence = 1, count = 1 + below(6); sequence <= count; ++sequence) {
      const TaskId id = make_task_id(peer, sequence);
      report.submits.push_back({.id = id, .function = function_of(client.build)});
      if (client.detaches) report.detached.push_back(id);
      client.awaited.insert(id);
    }
    client.connection->to_scheduler.emplace_back(std::move(report));
    if (client.detaches) end_client(client);
  }

  void start_supervisor(const messages::SupervisorOptions& hello, const std::optional<wire::Program>& program) {
    SimSupervisor& supervisor = supervisors_.emplace_back(SimSupervisor{hello, program});
    supervisor.connection = connect(messages::supervisor_hello(hello));
  }

  /// The kernel kills a supervisor's workers with it.
  static void end_supervisor(SimSupervisor& supervisor) {
    if (std::exchange(supervisor.ended, true)) return;
    close_connection(*supervisor.connection);
    for (auto& [name, worker] : std::exchange(supervisor.workers, {})) close_connection(*worker.connection);
  }

  void step_supervisor(SimSupervisor& supervisor) {
    if (supervisor.ended) return;
    for (const std::string& name : supervisor.hello.workers) {
      if (supervisor.workers.contains(name)) step_worker(supervisor, name);
    }
    const auto message = receive(*supervisor.connection);
    if (!message) return;
    const auto* envelope = std::get_if<wire::Envelope>(&*message);
    if (envelope == nullptr || envelope->has_close_notice()) return end_supervisor(supervisor);
    const wire::Control& control = envelope->control();
    supervisor.retiring |= control.retire();
    const bool is_new_run =
        control.has_program() && (!supervisor.program || supervisor.program->run() != control.program().run());
    if (is_new_run) supervisor.program = control.program();
    for (const std::string& name : supervisor.hello.workers) {
      const auto worker = supervisor.workers.find(name);
      if (worker != supervisor.workers.end() && (is_new_run || worker->second.pid == control.kill_pid()))
        end_worker(supervisor, name, WorkerExit::Cause::infrastructure);
      if (!supervisor.workers.contains(name)) start_worker(supervisor, name);
    }
  }

  void start_worker(SimSupervisor& supervisor, const std::string& name) {
    if (!supervisor.program || supervisor.retiring) return;
    SimWorker& worker = supervisor.workers[name] = {.pid = ++last_pid_, .build = supervisor.program->build()};
    worker.connection = connect(messages::worker_hello({.name = name,
                                                        .supervisor = supervisor.hello.key,
                                                        .pid = worker.pid,
                                                        .build = worker.build,
                                                        .run = supervisor.program->run()}));
  }

  /// The disconnect and the exit report travel on different connections, so they arrive in either order.
  static void end_worker(SimSupervisor& supervisor, const std::string& name, WorkerExit::Cause cause) {
    const SimWorker worker = std::move(supervisor.workers.extract(name).mapped());
    close_connection(*worker.connection);
    if (!supervisor.connection->silent)
      supervisor.connection->to_scheduler.emplace_back(messages::exit_report({name, worker.pid, cause}));
  }

  void step_worker(SimSupervisor& supervisor, const std::string& name) {
    SimWorker& worker = supervisor.workers.at(name);
    if (!worker.connection->silent && !worker.tasks.empty() && one_in(3)) {
      Report report;
      report.results.push_back({.id = worker.tasks.front()});
      worker.tasks.pop_front();
      ++worker.finished;
      report.load = WorkerLoad{.idle_window_end = worker.finished + 1, .window_end = worker.finished + 2};
      worker.connection->to_scheduler.emplace_back(std::move(report));
    }
    const auto message = receive(*worker.connection);
    if (!message) return;
    if (const auto* orders = std::get_if<Orders>(&*message)) {
      for (const TaskSpec& task : orders->assigns) {
        WEFT_CHECK(task.function == function_of(worker.build));
        worker.tasks.push_back(task.id);
      }
      return;
    }
    const auto* envelope = std::get_if<wire::Envelope>(&*message);
    if (envelope != nullptr && envelope->has_welcome()) return;
    const bool restart =
        envelope == nullptr || envelope->close_notice().kind() == wire::CloseNotice::DROPPED || worker.asked_to_retire;
    end_worker(supervisor, name, WorkerExit::Cause::infrastructure);
    if (restart) start_worker(supervisor, name);
  }

  // Random arrivals and faults.

  void disturb() {
    const std::size_t choice = below(10);
    if (choice < 2) return start_client();
    if (choice < 4) return start_random_supervisor();
    if (choice == 4 && !clients_.empty()) return end_client(clients_[below(clients_.size())]);
    if (supervisors_.empty()) return;
    SimSupervisor& supervisor = supervisors_[below(supervisors_.size())];
    if (supervisor.ended) return;
    choice < 7 ? disturb_supervisor(supervisor) : disturb_worker(supervisor);
  }

  void start_random_supervisor() {
    messages::SupervisorOptions hello{.key = ++last_key_, .workers = {}, .follows_client = !one_in(3)};
    hello.job = std::to_string(hello.key);
    const std::uint64_t prefix = one_in(8) ? 1 : hello.key;  // Now and then, the first supervisor's names are reused.
    for (std::size_t i = 1 + below(2); i > 0; --i) hello.workers.push_back(std::to_string(10 * prefix + i));
    start_supervisor(hello, hello.follows_client ? std::nullopt : std::optional{messages::program(random_build())});
  }

  void disturb_supervisor(SimSupervisor& supervisor) {
    switch (below(5)) {
      case 0:
        return end_supervisor(supervisor);
      case 1:  // Its node freezes, or is cut off.
        supervisor.connection->silent = true;
        for (auto& [name, worker] : supervisor.workers) worker.connection->silent = true;
        return;
      case 2:  // It reconnects, and the scheduler has not noticed that the old connection is dead.
        supervisor.connection->silent = true;
        supervisor.connection = connect(messages::supervisor_hello(supervisor.hello));
        return;
      case 3:
        supervisor.retiring = true;
        supervisor.connection->to_scheduler.emplace_back(messages::retirement());
        return;
      default:
        cluster_.retire_job(supervisor.hello.job, now_);
        return run_commands();
    }
  }

  void disturb_worker(SimSupervisor& supervisor) {
    const std::string& name = supervisor.hello.workers[below(supervisor.hello.workers.size())];
    const auto found = supervisor.workers.find(name);
    if (found == supervisor.workers.end()) return;
    SimWorker& worker = found->second;
    if (one_in(2)) {
      end_worker(supervisor, name, WorkerExit::Cause::killed);
      start_worker(supervisor, name);
    } else if (one_in(2)) {
      worker.connection->silent = true;
    } else if (!worker.connection->silent) {
      worker.asked_to_retire = true;
      worker.connection->to_scheduler.emplace_back(messages::retirement());
    }
  }

  std::mt19937_64 random_;
  Coverage& coverage_;
  Time now_{1h};
  SchedulerCore core_;
  ClusterCore cluster_;
  std::set<MemberId> held_executables_;

  std::deque<SimConnection> connections_;  // The connection with id N is at index N - 1.
  std::deque<SimSupervisor> supervisors_;
  std::deque<SimClient> clients_;
  std::uint64_t last_key_ = 0;
  std::uint32_t last_pid_ = 0;
};

std::uint64_t setting(const char* variable, std::uint64_t usual) {
  return whole_integer<std::uint64_t>(environment_variable(variable).value_or("")).value_or(usual);
}

// WEFT_SIM_FIRST=N WEFT_SIM_SCENARIOS=1 replays scenario N.
TEST_CASE("clients of different builds are all served while workers and supervisors come and go") {
  const std::uint64_t first = setting("WEFT_SIM_FIRST", 0);
  const std::uint64_t scenarios = setting("WEFT_SIM_SCENARIOS", 100);
  Coverage coverage;
  for (std::uint64_t scenario = first; scenario < first + scenarios; ++scenario) {
    CAPTURE(scenario);
    MembershipSimulation simulation{scenario, coverage};
    CHECK_NOTHROW(simulation.run());
  }
  if (scenarios < 100) return;
  CHECK(std::min({coverage.runs, coverage.queued_clients, coverage.values, coverage.losses}) > 2 * scenarios);
  for (const auto kind : {wire::CloseNotice::SHUTDOWN, wire::CloseNotice::REFUSED, wire::CloseNotice::DROPPED})
    CHECK(coverage.dismissals[kind] > scenarios);
}

}  // namespace
}  // namespace weft::detail::scheduler
