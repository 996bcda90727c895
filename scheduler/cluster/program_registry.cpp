#include "scheduler/cluster/program_registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/check.hpp"
#include "common/base/hash.hpp"
#include "common/base/units.hpp"
#include "scheduler/cluster/run_warnings.hpp"

namespace weft::detail::scheduler {
namespace {

const wire::Program& client_program(const Member& client) { return client.hello->client().program(); }

const wire::Program& worker_program(const Member& worker) { return worker.hello->worker().program(); }

// False for a worker that was started with --program.
bool serves_one_run(const Member& worker) { return worker_program(worker).run() != 0; }

}  // namespace

ProgramRegistry::ProgramRegistry(const ClusterSettings& settings, SchedulerCore& core, Membership& membership,
                                 const BatchJobs& jobs, ClusterCommands& commands)
    : settings_{settings}, core_{core}, membership_{membership}, jobs_{jobs}, commands_{commands} {}

void ProgramRegistry::on_client_hello(Member& client, Time now) {
  membership_.queue_client(client);
  const wire::Program& program = client_program(client);
  queue_.push_back(client.id);
  if (!has_run()) return;  // The next pass begins a run.
  if (std::ranges::all_of(queue_, [&](MemberId id) { return has_current_build(id); })) return admit_queued_clients(now);
  if (!settings_.has_fixed_size()) commands_.emplace_back(HoldExecutable{client.id, program.path()});
  if (has_current_build(client.id)) {
    yield_until_ = std::min(yield_until_, now + yield_timeout_);
    return warn(client.id,
                {fmt::format("a client of another program or build was queued first. This client waits for that one's "
                             "run if the current run ends within {}, and otherwise joins the current run.",
                             format_duration(yield_until_ - now))});
  }
  warn(client.id, {fmt::format("the workers are running another program or build, {}. This client is queued until "
                               "that program's clients and tasks have ended.",
                               program_.path())});
}

void ProgramRegistry::on_client_disconnected(const Member& client) {
  clients_.erase(client.id);
  if (std::erase(queue_, client.id) != 0) commands_.emplace_back(ReleaseExecutable{client.id});
}

std::optional<Dismissal> ProgramRegistry::check_worker(const Member& worker) const {
  const wire::Program& program = worker_program(worker);
  // This is no error: the worker's supervisor has been sent the current program, and is about to replace the worker.
  if (has_run() && serves_one_run(worker) && program.run() != program_.run())
    return Dismissal{wire::CloseNotice::SHUTDOWN, "it was started for an earlier run"};
  if (has_run() && program.build() != program_.build()) return build_mismatch(worker, program_);
  return std::nullopt;
}

void ProgramRegistry::on_worker_joined(Member& worker) {
  if (has_run()) send_folder(worker);
  for (const auto& [id, client] : clients_) warn_of_fixed_program(id, worker);
}

void ProgramRegistry::on_supervisor_joined(const Member& supervisor) {
  if (has_run()) send_program(supervisor);
}

// While SchedulerCore is behind, it may still hold tasks of the last program, which the next run's workers cannot run.
void ProgramRegistry::pass(Time now) {
  if (queue_.empty()) return;
  if (!has_run()) {
    if (!core_.is_behind()) admit_queued_clients(now);
  } else if (now >= yield_until_) {
    yield_timeout_ *= 2;
    admit_queued_clients(now);
  } else if (std::ranges::all_of(queue_, [&](MemberId id) { return has_current_build(id); })) {
    admit_queued_clients(now);
  }
}

bool ProgramRegistry::has_current_build(MemberId client) const {
  return client_program(membership_.at(client)).build() == program_.build();
}

void ProgramRegistry::admit_queued_clients(Time now) {
  yield_until_ = never;
  for (const MemberId id : std::deque{queue_}) {
    Member& client = membership_.at(id);
    if (!has_run()) {
      if (begin_run(client, now)) admit(client);
    } else if (client_program(client).build() == program_.build()) {
      warn(id, warnings_for_shared_workers(program_, client_program(client), clients_.empty()));
      admit(client);
    }
  }
}

void ProgramRegistry::admit(Member& client) {
  std::erase(queue_, client.id);
  commands_.emplace_back(ReleaseExecutable{client.id});
  clients_.try_emplace(client.id);
  membership_.add_client(client);
  for (const Member* worker : membership_.workers()) warn_of_fixed_program(client.id, *worker);
  membership_.welcome(client);
}

// Returns false if the client has been refused and removed.
bool ProgramRegistry::begin_run(Member& client, Time now) {
  const wire::Program& wanted = client_program(client);
  std::vector<Member*> outdated = membership_.workers();
  std::erase_if(outdated, [&](const Member* worker) {
    return !serves_one_run(*worker) && worker_program(*worker).build() == wanted.build();
  });
  if (!can_get_workers(outdated)) {
    on_client_disconnected(client);
    membership_.dismiss(client, build_mismatch(*outdated.front(), wanted), now);
    return false;
  }

  program_ = wanted;
  yield_timeout_ = first_yield_timeout;
  program_.set_run(hash_pair(settings_.run_id_seed, ++run_count_) | 1);  // Never zero, which stands for --program.
  core_.set_build(program_.build());
  // A Slurm job may be queued for hours. Meanwhile the executable may be rebuilt from another node, and holding the
  // file open on this node does not preserve it then.
  using Pinning = BeginRun::Pinning;
  const Pinning pinning = settings_.has_fixed_size() ? Pinning::none
                          : jobs_.has_autoscaler()   ? Pinning::immediately
                                                     : Pinning::on_first_use;
  commands_.emplace_back(BeginRun{client.id, program_.build(), program_.path(), pinning});
  for (const auto& [key, supervisor] : membership_.supervisors()) send_program(*supervisor);
  for (Member* worker : outdated) stop_outdated(*worker, now);
  for (Member* worker : membership_.workers()) send_folder(*worker);
  return true;
}

// False if all workers are outdated, were started with --program, and no supervisor would start the client's program.
// Refusing the client is then better than stopping every worker.
bool ProgramRegistry::can_get_workers(const std::vector<Member*>& outdated) const {
  const auto follows = [](const auto& entry) { return entry.second->follows_client(); };
  return std::ranges::any_of(membership_.supervisors(), follows) || outdated.empty() ||
         outdated.size() != core_.workers().size() || serves_one_run(*outdated.front());
}

void ProgramRegistry::stop_outdated(Member& worker, Time now) {
  if (serves_one_run(worker)) {
    membership_.stop_worker(worker, "was stopped because a new run began",
                            {wire::CloseNotice::SHUTDOWN, "the next run has begun"}, now);
  } else {
    membership_.stop_worker(worker, "ran another build than the client's", build_mismatch(worker, program_), now);
  }
}

void ProgramRegistry::send_program(const Member& supervisor) {
  if (!supervisor.follows_client() || supervisor.retiring) return;
  membership_.enable_specs(supervisor);
  commands_.emplace_back(SendProgram{supervisor.id, program_, jobs_.has_autoscaler()});
}

// Makes the worker run its tasks in the working folder of the client that began the run.
void ProgramRegistry::send_folder(Member& worker) {
  if (worker.first_run == 0) worker.first_run = program_.run();
  wire::Envelope envelope;
  envelope.mutable_control()->set_folder(program_.folder());
  commands_.emplace_back(SendMessage{worker.id, std::move(envelope)});
}

// A cluster of fixed size needs no warning, since the client has started those workers with its own command line.
void ProgramRegistry::warn_of_fixed_program(MemberId client, const Member& worker) {
  bool& warned = clients_.at(client).warned_of_fixed_program;
  if (warned || settings_.has_fixed_size()) return;
  const Member* supervisor = membership_.supervisor_of(worker);
  if (supervisor == nullptr || supervisor->follows_client()) return;
  std::string warning =
      warning_for_fixed_program(worker.spec().name(), supervisor->hello->supervisor(),
                                client_program(membership_.at(client)), worker.first_run != program_.run());
  warned = !warning.empty();
  if (warned) warn(client, {std::move(warning)});
}

void ProgramRegistry::warn(MemberId client, std::vector<std::string> warnings) {
  if (!warnings.empty()) commands_.emplace_back(SendWarnings{client, std::move(warnings)});
}

Dismissal ProgramRegistry::build_mismatch(const Member& worker, const wire::Program& wanted) const {
  const Member* supervisor = membership_.supervisor_of(worker);
  const char* fix = supervisor != nullptr && supervisor->follows_client()
                        ? "The program or one of its libraries has changed since the client started, or differs on "
                          "that node. Run the client again."
                        : "Restart the workers with the client's program, or without --program so that they follow it.";
  const wire::Program& actual = worker_program(worker);
  return {wire::CloseNotice::REFUSED,
          fmt::format("the builds differ: worker {} on {} runs {} (build {}), and the client {} (build {}). {}",
                      worker.spec().name(), worker.hello->host(), actual.path(), actual.build(), wanted.path(),
                      wanted.build(), fix)};
}

void ProgramRegistry::check_invariants() const {
  for (const MemberId id : queue_) WEFT_CHECK(membership_.at(id).role == Member::Role::queued_client);
  for (const auto& [id, admitted] : clients_) {
    const Member& client = membership_.at(id);
    WEFT_CHECK(client.role == Member::Role::client && client_program(client).build() == program_.build());
  }
  if (!has_run()) return;
  for (const Member* worker : membership_.workers()) {
    WEFT_CHECK(worker_program(*worker).build() == program_.build());
    WEFT_CHECK(!serves_one_run(*worker) || worker_program(*worker).run() == program_.run());
  }
}

}  // namespace weft::detail::scheduler
