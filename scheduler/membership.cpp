// The part of Server that admits workers and their supervisors, and sees them out.

#include <fmt/core.h>

#include <algorithm>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "scheduler/server.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_remembered_losses = 3;
constexpr std::size_t longest_name = 256;
constexpr std::uint32_t max_slots = 65536;

void check_seat(const wire::WorkerSpec& seat) {
  const std::uint32_t slots = decode_needs(seat.capacity()).cpus;
  if (seat.name().empty() || seat.name().size() > longest_name || slots == 0 || slots > max_slots) {
    throw ProtocolError{"a worker's name or number of slots makes no sense"};
  }
}

std::string name_is_taken(const std::string& name) {
  return fmt::format("the cluster already has a worker named {}. Give each its own --name, or none.", name);
}

}  // namespace

void Server::greet(Member& member, const wire::Hello& hello) {
  member.hello = std::make_shared<wire::Hello>(hello);
  member.role = Role::guest;
  if (core_.out_of_peer_ids() && (hello.has_client() || hello.has_worker())) {
    return dismiss(member, wire::CloseNotice::REFUSED,
                   fmt::format("this scheduler has admitted its limit of {} processes. Start a new one.", max_peers));
  }
  if (hello.has_client())
    queue_client(member);
  else if (hello.has_worker())
    admit_worker(member);
  else if (hello.has_supervisor())
    admit_supervisor(member);
  else
    welcome(member);
}

void Server::welcome(Member& member) {
  if (member.peer != PeerId::none) by_peer_[member.peer] = &member;
  wire::Envelope envelope;
  envelope.mutable_welcome()->set_peer(number(member.peer));
  envelope.mutable_welcome()->set_ttl_ns(std::chrono::nanoseconds{settings_.worker_ttl}.count());
  envelope.mutable_welcome()->set_job(settings_.job);
  send(member, envelope);
}

Member* Server::supervisor_of(const Member& worker) {
  const auto found = supervisors_.find(worker.hello->worker().supervisor());
  return found == supervisors_.end() ? nullptr : found->second;
}

Member* Server::worker_named(const std::string& name) {
  const auto found = core_.workers().find(name);
  return found == core_.workers().end() ? nullptr : by_peer_.at(found->second->id);
}

void Server::admit_supervisor(Member& member) {
  const wire::SupervisorHello& hello = member.hello->supervisor();
  // It may have noticed before us that its last connection is dead.
  if (const auto earlier = supervisors_.find(hello.key()); earlier != supervisors_.end()) remove(*earlier->second);
  for (const wire::WorkerSpec& seat : hello.seats()) {
    check_seat(seat);
    if (seats_.contains(seat.name())) return dismiss(member, wire::CloseNotice::REFUSED, name_is_taken(seat.name()));
  }
  member.role = Role::supervisor;
  supervisors_[hello.key()] = &member;
  if (settings_.supervisors != 0) supervisors_seen_.insert(hello.key());
  for (const wire::WorkerSpec& seat : hello.seats()) {
    seats_[seat.name()] = {seat, member.number};
    note_seat(seat.name());
  }
  outlook_changed_ = true;
  welcome(member);
  if (supply_ && jobs_[hello.job()].retired) send_home(member);
  direct(member);
}

void Server::admit_worker(Member& member) {
  const wire::WorkerHello& hello = member.hello->worker();
  const std::string& name = hello.seat().name();
  check_seat(hello.seat());
  // Its supervisor has been told of the current run, and is about to replace it.
  if (const std::uint64_t run = hello.program().run(); in_use() && run != 0 && run != program_.run())
    return dismiss(member, wire::CloseNotice::SHUTDOWN, "it was started for an earlier run");
  if (!clients_.empty() && hello.program().build() != program_.build()) {
    return dismiss(member, wire::CloseNotice::REFUSED, describe_mismatch(member, program_));
  }
  if (Member* before = worker_named(name)) {
    if (before->connection && before->hello->worker().supervisor() != hello.supervisor()) {
      return dismiss(member, wire::CloseNotice::REFUSED, name_is_taken(name));
    }
    remove(*before);
  }
  member.role = Role::worker;
  const ResourceSet capacity = decode_needs(hello.seat().capacity());
  member.peer = core_.add_worker(
      {name, member.hello->host(), std::make_shared<const std::string>(hello.data_address()), capacity}, Clock::now());
  note_seat(name);
  log::info("worker {} on {} joined, with {}", name, member.hello->host(), capacity.text());
  record_arrival(member);
  welcome(member);
  direct(member);
  for (const Acceptor::Number client : clients_) warn_of_fixed_program(members_.at(client), member);
  if (const Member* supervisor = supervisor_of(member); supervisor != nullptr && supervisor->retiring) retire(member);
}

void Server::take_worker_exit(Member& supervisor, const wire::WorkerExit& worker_exit) {
  if (worker_exit.cause() > number(WorkerExit::Cause::memory)) throw ProtocolError{"an obituary has an unknown cause"};
  const auto seat = seats_.find(worker_exit.name());
  if (seat == seats_.end() || seat->second.supervisor != supervisor.number) return;
  if (worker_exit.no_restart()) {
    seat->second.closed = true;
    note_seat(seat->first);
    const std::string story = fmt::format("on {}: {}", supervisor.hello->host(), shortened(worker_exit.how(), 2000));
    seat->second.failure = story;
    remember_loss(story);
    record_loss(story);
    if (settings_.supervisors != 1) core_.warn(story);  // A cluster's only supervisor writes to the same log.
    return;
  }
  Member* worker = worker_named(worker_exit.name());
  if (worker == nullptr || worker->hello->pid() != worker_exit.pid()) return;
  worker->death =
      WorkerExit{static_cast<WorkerExit::Cause>(worker_exit.cause()), worker_exit.how(), worker_exit.backtrace()};
  for (const wire::Suspect& row : worker_exit.suspects())
    worker->death->suspects.push_back({TaskPath{row.path()}, TaskPath{row.position()}});
  if (!worker->connection) return remove(*worker);
  // Its last reports may still be unread.
  core_.suspend(worker->peer);
  dying_[worker->number] = Clock::now() + std::chrono::seconds{1};
}

void Server::retire(Member& member) {
  if (std::exchange(member.retiring, true)) return;
  if (member.role == Role::worker) {
    retiring_.insert(member.number);
    retiring_with_news_.insert(member.number);
    return core_.drain(member.peer);
  }
  for (const wire::WorkerSpec& seat : member.hello->supervisor().seats()) {
    seats_.at(seat.name()).closed = true;
    note_seat(seat.name());
    if (Member* worker = worker_named(seat.name())) retire(*worker);
  }
  outlook_changed_ = true;
}

void Server::send_home(Member& supervisor) {
  wire::Envelope envelope;
  envelope.mutable_control()->set_retire(true);
  send(supervisor, envelope);
  retire(supervisor);
}

void Server::take_quarantine(const Member& supervisor, const wire::Quarantine& quarantine) {
  QuarantineRecord& record = quarantines_[{supervisor.hello->host(), quarantine.gpu().uuid()}];
  record.last = quarantine;
  if (record.times++ == 0 && settings_.supervisors != 1) core_.warn(quarantine.report());
  remember_loss(fmt::format("GPU {} on {} was quarantined: {}", quarantine.gpu().uuid(), supervisor.hello->host(),
                            quarantine.reason()));
}

void Server::release_drained_workers(const std::set<Acceptor::Number>& numbers) {
  for (const Acceptor::Number number : numbers) {
    if (!retiring_.contains(number)) continue;
    Member& worker = members_.at(number);
    if (!worker.connection || !core_.drained(worker.peer)) continue;
    worker.death = WorkerExit{WorkerExit::Cause::outside, "has drained"};
    dismiss(worker, wire::CloseNotice::SHUTDOWN, "it has handed over its work");
  }
}

void Server::dismiss(Member& member, wire::CloseNotice::Kind kind, const std::string& reason) {
  if (kind == wire::CloseNotice::REFUSED)
    log::warning("refused process {} on {}: {}", member.hello->pid(), member.hello->host(), reason);
  wire::Envelope envelope;
  envelope.mutable_close_notice()->set_kind(kind);
  envelope.mutable_close_notice()->set_reason(reason);
  send(member, envelope);
  if (member.connection) take_connection(member)->close_gently();
  remove(member);
}

void Server::remove(Member& member) {
  if (member.connection) take_connection(member)->close();
  if (member.role == Role::worker) {
    const std::string& name = member.hello->worker().seat().name();
    const WorkerExit death = member.death.value_or(
        WorkerExit{WorkerExit::Cause::outside, "lost its connection, and its supervisor did not say why"});
    const std::string story = fmt::format("worker {} on {} {}", name, member.hello->host(), death.how);
    log::write(member.retiring || settings_.supervisors == 1 ? log::Level::info : log::Level::warning, story);
    remember_loss(story);
    record_departure(member, death, story);

    if (const auto job = jobs_.find(member.hello->worker().job()); job != jobs_.end()) {
      job->second.finished_by_departed += core_.workers().at(name)->tasks_finished;
    }
    core_.remove_peer(member.peer, death, Clock::now());
    note_seat(name);
  } else if (member.role == Role::client) {
    log::info("the client on {} has left", member.hello->host());
    core_.remove_peer(member.peer, {}, Clock::now());
    clients_.erase(member.number);
  } else if (member.role == Role::supervisor) {
    supervisors_.erase(member.hello->supervisor().key());
    for (const wire::WorkerSpec& seat : member.hello->supervisor().seats()) {
      seats_.erase(seat.name());
      note_seat(seat.name());
      Member* worker = worker_named(seat.name());
      if (worker != nullptr && !worker->connection) remove(*worker);  // No obituary will come.
    }
    outlook_changed_ = true;
  }
  if (member.role == Role::queued_client) std::erase(queued_clients_, member.number);
  by_peer_.erase(member.peer);
  retiring_.erase(member.number);
  dying_.erase(member.number);
  asking_.erase(member.number);
  members_.erase(members_.find(member.number));
  request_pass();
}

// Supervisors that follow clients outlast a program that they cannot run, which keeps the allocation for the next one.
void Server::give_up_if_no_seat_works() {
  const auto has_failed = [](const auto& entry) { return entry.second.closed && !entry.second.failure.empty(); };
  if (seats_.empty() || !core_.workers().empty() || (supply_ && supply_->any_pending)) return;
  if (std::all_of(seats_.begin(), seats_.end(), has_failed)) core_.give_up_on_workers("no worker can run this program");
}

void Server::remember_loss(const std::string& story) {
  if (recent_losses_.size() == max_remembered_losses) recent_losses_.pop_front();
  recent_losses_.push_back(story);
  outlook_changed_ = true;
}

std::string Server::describe_absent() const {
  std::vector<std::string> sentences;
  std::vector<std::string> starting;
  for (auto name = vacant_seats_.begin(); name != vacant_seats_.end() && starting.size() < 20; ++name) {
    if (!seats_.at(*name).closed) starting.push_back(*name);
  }
  if (!starting.empty()) sentences.push_back(fmt::format("Starting now: {}.", joined(starting)));
  if (supervisors_seen_.size() < settings_.supervisors) {
    sentences.push_back(fmt::format("{} of {} ranks have not connected.",
                                    settings_.supervisors - supervisors_seen_.size(), settings_.supervisors));
  }
  if (!recent_losses_.empty())
    sentences.push_back(fmt::format("Recently: {}.", joined({recent_losses_.begin(), recent_losses_.end()}, "; ")));
  if (supply_) sentences.push_back(supply_->text());
  return joined(sentences, " ");
}

// Call it when the seat, or its worker, has come, gone, opened or closed.
void Server::note_seat(const std::string& name) {
  const auto seat = seats_.find(name);
  const bool vacant = seat != seats_.end() && !core_.workers().contains(name);
  if (vacant)
    vacant_seats_.insert(name);
  else
    vacant_seats_.erase(name);
  const bool expected = vacant && !seat->second.closed;
  core_.expect_worker(name, expected ? std::optional{decode_needs(seat->second.seat.capacity())} : std::nullopt);
  outlook_changed_ = true;
}

void Server::update_outlook() {
  outlook_changed_ = false;
  core_.set_outlook({.job_worker = supply_ ? std::optional{supply_->worker} : std::nullopt,
                     .can_grow = settings_.supervisors == 0 || supervisors_seen_.size() < settings_.supervisors,
                     .jobs_pending = supply_ && supply_->any_pending,
                     .note = describe_absent()});
}

}  // namespace weft::detail
