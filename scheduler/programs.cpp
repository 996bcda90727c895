// The part of Server that admits clients. Tasks travel as names, so all of a cluster runs one build at a time.

#include <fmt/core.h>

#include <algorithm>

#include "common/base/hash.hpp"
#include "common/base/log.hpp"
#include "common/protocol/run_environment.hpp"
#include "scheduler/run_warnings.hpp"
#include "scheduler/server.hpp"

namespace weft::detail {

void Server::queue_client(Member& member) {
  member.role = Role::queued_client;
  silence_watch_.forget(member);  // People stop clients in debuggers. The kernel finds out when their machine has gone.
  member.connection->probe_peer(settings_.worker_ttl);
  const wire::Program& program = member.hello->client().program();
  if (in_use() && program.build() == program_.build()) {
    queued_clients_.push_front(member.number);
    return admit_clients();
  }
  queued_clients_.push_back(member.number);
  if (!in_use()) return;
  if (settings_.supervisors == 0) member.program_file.emplace(program.path());
  notify(member, {fmt::format("the workers are running another program or build, {}. This one waits its turn, until "
                              "that one's clients and tasks have ended.",
                              program_.path())});
}

void Server::admit_clients() {
  for (const Acceptor::Number number : std::deque{queued_clients_}) {
    Member& client = members_.at(number);
    const wire::Program& program = client.hello->client().program();
    if (!in_use()) {
      if (!start_run(client)) continue;
    } else if (program.build() == program_.build()) {
      notify(client, warnings_for_shared_workers(program_, program, clients_.empty()));
    } else {
      continue;
    }
    std::erase(queued_clients_, number);
    client.program_file.reset();
    clients_.insert(number);
    client.role = Role::client;
    client.peer = core_.add_client();
    log::info("a client on {} connected: {}", client.hello->host(), program.path());
    for (const auto& [name, peer] : core_.workers()) warn_of_fixed_program(client, *by_peer_.at(peer->id));
    welcome(client);
    request_pass();
  }
}

// Every run gets new worker processes, so that it sees what it would on a local cluster. Only those that were started
// with --program stay. False if the client was refused, and so removed.
bool Server::start_run(Member& client) {
  const wire::Program& wanted = client.hello->client().program();
  const auto follows = [](const Member& worker) { return worker.hello->worker().program().run() != 0; };
  std::vector<Member*> outdated;
  for (const auto& [name, peer] : core_.workers()) {
    Member* worker = by_peer_.at(peer->id);
    if (follows(*worker) || worker->hello->worker().program().build() != wanted.build()) outdated.push_back(worker);
  }
  const bool any_follower = std::ranges::any_of(
      supervisors_, [](const auto& entry) { return entry.second->hello->supervisor().follows_client(); });
  if (!any_follower && !outdated.empty() && outdated.size() == core_.workers().size() && !follows(*outdated.front())) {
    dismiss(client, wire::CloseNotice::REFUSED, describe_mismatch(*outdated.front(), wanted));
    return false;
  }

  if (wanted.build() != program_.build()) pinned_program_.reset();
  program_ = wanted;
  program_.set_run(hash_bytes(make_token()) | 1);  // Not a count, since supervisors outlast schedulers.
  note_build();
  if (client.program_file && !pinned_program_) pinned_program_.emplace(std::move(*client.program_file));
  if (settings_.supervisors == 0 && !pinned_program_) pinned_program_.emplace(program_.path());
  // A job may queue for hours, and the file be rebuilt from another node, where holding it open does not keep it.
  if (supply_ && pinned_program_) pinned_program_->pin();
  clients_.insert(client.number);
  for (const auto& [key, supervisor] : supervisors_) direct(*supervisor);
  for (Member* worker : outdated) {
    worker->retiring = true;
    if (follows(*worker)) {
      worker->death = WorkerExit{WorkerExit::Cause::outside, "made way for the next run"};
      dismiss(*worker, wire::CloseNotice::SHUTDOWN, "the next run has begun");
    } else {
      worker->death = WorkerExit{WorkerExit::Cause::outside, "ran another build than the client's"};
      dismiss(*worker, wire::CloseNotice::REFUSED, describe_mismatch(*worker, wanted));
    }
  }
  for (const auto& [name, peer] : core_.workers()) direct(*by_peer_.at(peer->id));
  return true;
}

// Tells a worker or supervisor what the current clients want of it.
void Server::direct(Member& member) {
  if (!in_use()) return;
  wire::Envelope envelope;
  if (member.role == Role::worker) {
    envelope.mutable_control()->set_folder(program_.folder());
    if (member.first_run == 0) member.first_run = program_.run();
  } else if (member.hello->supervisor().follows_client() && !member.retiring) {
    wire::Program& program = *envelope.mutable_control()->mutable_program();
    program = program_;
    mark_defaults(current_environment(), supply_.has_value(), program);
    if (pinned_program_) program.set_path(pinned_program_->pin());
    for (const wire::WorkerSpec& seat : member.hello->supervisor().seats()) {
      seats_.at(seat.name()).closed = false;
      note_seat(seat.name());
    }
  } else {
    return;
  }
  send(member, envelope);
}

// The workers of a cluster of fixed size were started by the client itself, with its own command line.
void Server::warn_of_fixed_program(Member& client, const Member& worker) {
  if (client.warned_of_fixed_program || settings_.supervisors != 0) return;
  const Member* supervisor = supervisor_of(worker);
  if (supervisor == nullptr || supervisor->hello->supervisor().follows_client()) return;
  std::string warning = warning_for_fixed_program(worker.hello->worker().seat().name(), supervisor->hello->supervisor(),
                                                  client.hello->client().program(), worker.first_run != program_.run());
  client.warned_of_fixed_program = !warning.empty();
  if (!warning.empty()) notify(client, {std::move(warning)});
}

void Server::notify(Member& client, std::vector<std::string> warnings) {
  if (warnings.empty() || !client.connection) return;
  Orders notice;
  notice.warnings = std::move(warnings);
  client.connection->send(encoder_.orders(notice));
}

std::string Server::describe_mismatch(const Member& worker, const wire::Program& wanted) const {
  const wire::WorkerHello& hello = worker.hello->worker();
  const auto supervisor = supervisors_.find(hello.supervisor());
  const bool follows = supervisor != supervisors_.end() && supervisor->second->hello->supervisor().follows_client();
  const char* fix = follows
                        ? "The program or one of its libraries has changed since the client started, or differs on "
                          "that node. Run the client again."
                        : "Restart the workers with the client's program, or without --program so that they follow it.";
  return fmt::format("the builds differ: worker {} on {} runs {} (build {}), and the client {} (build {}). {}",
                     hello.seat().name(), worker.hello->host(), hello.program().path(), hello.program().build(),
                     wanted.path(), wanted.build(), fix);
}

}  // namespace weft::detail
