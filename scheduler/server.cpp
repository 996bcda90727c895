#include "scheduler/server.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/memory/pages.hpp"
#include "scheduler/checkpoint/store.hpp"
#include "scheduler/scheduler_file.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A peer with this much unread gets no more mail and, unless it is a worker, is not listened to.
constexpr std::size_t max_backlog_bytes = std::size_t{1} << 20;
// Each costs a system call.
constexpr std::size_t max_deliveries_per_pass = 256;
constexpr std::size_t max_batches_per_delivery = 4;
constexpr std::size_t max_removals_per_pass = 16;
// Naming the functions of a backtrace may take the supervisor two seconds.
constexpr Duration worker_exit_patience = 5s;
// After a GPU worker's death it also probes the card, to tell the task's bug from the card's.
constexpr Duration gpu_worker_exit_patience = 40s;

// With nothing to do there is only silence to watch for, and each wake-up is all that an idle cluster costs.
Duration tick_interval_for(const Scheduler::Settings& settings, bool resting) {
  return std::clamp<Duration>(settings.worker_ttl / 8, 5ms,
                              resting && settings.idle_timeout == Duration{} ? 1s : 250ms);
}

}  // namespace

Server::Server(EventLoop& loop, Scheduler::Settings settings, std::function<void()> ended)
    : loop_{loop},
      settings_{std::move(settings)},
      ended_{std::move(ended)},
      core_{{.no_workers_timeout = settings_.no_workers_timeout, .checkpointing = !settings_.checkpoint_file.empty()}},
      tick_interval_{tick_interval_for(settings_, false)},
      tick_timer_{loop, [this] { stopping_ ? await_departures() : tick(); }} {
  open_checkpoint();
  contact_.credentials = {make_token(), settings_.tls};
  contact_.run = settings_.run;
  const auto opened = [this](Acceptor::Number number, std::shared_ptr<Connection> connection) {
    if (stopping_) return connection->close();
    Member& member = members_[number];
    member.number = number;
    member.connection = std::move(connection);
    silence_watch_.heard(member, tick_interval_);
  };
  gate_.emplace(
      loop,
      Acceptor::Settings{
          settings_.host, settings_.ports, contact_.credentials, std::min(handshake_limit, settings_.worker_ttl),
          "This is the task port of a weft scheduler, not its dashboard. `weft dashboard` says where that is.\n"},
      Acceptor::Handlers{
          opened, [this](Acceptor::Number number, Frame frame) { on_frame(members_.at(number), std::move(frame)); },
          [this](Acceptor::Number number) { deliver(members_.at(number)); },
          [this](Acceptor::Number number, const Connection::Ending& ending) {
            on_closed(members_.at(number), ending);
          }});

  const std::vector<std::string> hosts = is_wildcard(settings_.host) ? own_addresses() : std::vector{settings_.host};
  contact_.address = {hosts.front(), gate_->port()};
  contact_.other_hosts.assign(hosts.begin() + 1, hosts.end());
  open_dashboard();
  if (!settings_.scheduler_file.empty()) publish_contact(settings_.scheduler_file, contact_);
  log::info("scheduler at {}{}{}", contact_.url(), settings_.scheduler_file.empty() ? "" : ", written to ",
            settings_.scheduler_file);
  announce_dashboard();
  tick_timer_.set(tick_interval_);
}

Server::~Server() {
  for (const auto& [number, member] : members_) {
    if (member.connection) member.connection->close();
  }
}

void Server::send(Member& member, const wire::Envelope& envelope) {
  if (member.connection) member.connection->send(make_frame(envelope));
}

void Server::on_frame(Member& member, Frame frame) {
  const Step step{longest_step_};
  const Acceptor::Number number = member.number;
  const wire::Envelope& envelope = decoder_.parse(std::move(frame));
  if (List<Member>::linked(member)) silence_watch_.heard(member, tick_interval_);
  request_pass();
  if (envelope.has_hello() != (member.role == Role::newcomer))
    throw ProtocolError{"it did not say hello first, and once"};

  if (envelope.has_report() && member.peer != PeerId::none) {
    core_.receive(member.peer, decoder_.report(), step.began);
    if (member.retiring) retiring_with_news_.insert(number);
    idle_for_ = {};
  } else if (envelope.has_heartbeat()) {
    take_vitals(member, envelope.heartbeat());
    wire::Envelope echo;
    echo.mutable_heartbeat();
    if (member.connection->backlog() == 0) send(member, echo);
  } else if (envelope.has_activity() && member.role == Role::worker) {
    take_activity(member, envelope.activity());
  } else if (envelope.has_output() && member.role == Role::supervisor) {
    take_output(member, envelope.output());
  } else if (envelope.has_hello()) {
    greet(member, envelope.hello());
  } else if (envelope.has_request()) {
    if (!answer_for_checkpoint(member, envelope.request())) take_request(member, envelope.request());
  } else if (envelope.has_worker_exit() && member.role == Role::supervisor) {
    take_worker_exit(member, envelope.worker_exit());
  } else if (envelope.has_quarantine() && member.role == Role::supervisor) {
    take_quarantine(member, envelope.quarantine());
  } else if (envelope.retire() && member.role >= Role::worker) {
    retire(member);
  } else {
    throw ProtocolError{"it sent a message that has no meaning here"};
  }
  decoder_.clear();
  if (!stopping_ && members_.contains(number) && member.role != Role::worker &&
      member.connection->backlog() > max_backlog_bytes) {
    member.connection->pause_reading(true);
  }
}

void Server::on_closed(Member& member, const Connection::Ending& ending) {
  if (ending.misbehaved)
    log::warning("closed the connection from {}: {}.", member.connection->peer_text(), ending.reason);
  const Step step{longest_step_};
  take_connection(member);
  request_pass();
  if (member.role != Role::worker || member.death || supervisor_of(member) == nullptr) return remove(member);
  // Its tasks wait for the supervisor's account, or the one that killed it would be off to kill the next worker.
  core_.suspend(member.peer);
  dying_[member.number] =
      Clock::now() + (member.hello->worker().seat().has_gpu() ? gpu_worker_exit_patience : worker_exit_patience);
}

std::shared_ptr<Connection> Server::take_connection(Member& member) {
  silence_watch_.forget(member);
  return std::exchange(member.connection, nullptr);
}

// One pass serves all the frames that the loop has at hand.
void Server::request_pass() {
  if (!std::exchange(pass_requested_, true)) loop_.post([this] { pass(); });
}

void Server::pass() {
  pass_requested_ = false;
  if (stopping_) return;
  const Step step{longest_step_};
  remove_overdue();
  if (!retiring_with_news_.empty()) release_drained_workers(std::exchange(retiring_with_news_, {}));
  if (outlook_changed_) update_outlook();
  core_.schedule(Clock::now());
  // Not while tasks of the last program are left, which the next one's workers could not run.
  if (!queued_clients_.empty() && clients_.empty() && !core_.is_behind()) admit_clients();
  if (store_) exchange_with_store();
  if (!asking_.empty()) answer_open_requests();
  deliver_some();
  for (const std::string& warning : core_.take_warnings()) log::warning("{}", warning);
  if (core_.wants_pass() || !addressees_.empty() || !overdue_.empty()) request_pass();
}

void Server::deliver_some() {
  for (const PeerId peer : core_.take_addressees()) addressees_.push_back(peer);
  for (std::size_t left = max_deliveries_per_pass; left > 0 && !addressees_.empty(); --left) {
    const auto found = by_peer_.find(addressees_.front());
    addressees_.pop_front();
    if (found != by_peer_.end()) deliver(*found->second);
  }
}

void Server::deliver(Member& member, bool all) {
  if (!member.connection) return;
  if (saving_.behind_since && member.role == Role::worker)
    return static_cast<void>(saving_.kept_waiting.insert(member.peer));
  for (std::size_t batches = 0; member.connection->backlog() <= max_backlog_bytes; ++batches) {
    if (!all && batches == max_batches_per_delivery) {
      addressees_.push_back(member.peer);
      return request_pass();
    }
    Orders* orders = core_.next_orders(member.peer);
    // That may have asked for stored values, which are loaded only once their receiver can take them.
    if (store_ && hand_to_store()) request_pass();
    if (orders == nullptr) {
      if (core_.wants_pass()) request_pass();
      return member.connection->pause_reading(false);
    }
    member.connection->send(encoder_.orders(*orders));
    orders->clear();
  }
}

void Server::tick() {
  const Step step{longest_step_};
  const Time now = step.began;
  overdue_ = silence_watch_.tick(tick_interval_);
  for (const auto& [number, until] : dying_) {
    if (until <= now) overdue_.push_back(number);
  }
  remove_overdue();
  retiring_with_news_ = retiring_;  // Others may have copied their values.
  core_.tick(now);
  give_up_if_no_seat_works();
  measure_paces(now);
  if (supply_ && !supply_->failure.empty()) core_.give_up_on_workers(supply_->failure);
  watch_checkpoint(clients_.empty());
  clear_page_cache();
  pass();

  idle_for_ = core_.has_pending_tasks() ? Duration{} : idle_for_ + tick_interval_;
  if (settings_.idle_timeout != Duration{} && idle_for_ >= settings_.idle_timeout) {
    shutdown(fmt::format("it was idle for {} (--idle-timeout)", format_duration(settings_.idle_timeout)));
  }
  if (stopping_) return;
  // Reports reset `idle_for_`, so more than one interval of it means that none has come.
  tick_interval_ = tick_interval_for(settings_, idle_for_ > tick_interval_ && retiring_.empty());
  tick_timer_.set(tick_interval_);
}

// A rack's workers fall silent together.
void Server::remove_overdue() {
  for (std::size_t left = max_removals_per_pass; left > 0 && !overdue_.empty(); --left) {
    const auto member = members_.find(overdue_.back());
    overdue_.pop_back();
    if (member == members_.end()) continue;
    if (dying_.contains(member->first))
      remove(member->second);
    else if (member->second.connection && silence_watch_.is_silent(member->second))
      drop_silent(member->second);
  }
}

void Server::drop_silent(Member& member) {
  member.fell_silent = true;
  const std::string how = fmt::format("was silent for {} (--worker-ttl)", format_duration(settings_.worker_ttl));
  if (member.role == Role::worker) {
    member.death = WorkerExit{WorkerExit::Cause::outside,
                              how + " and was dropped: it is frozen, or its node or the network is down"};
    if (Member* supervisor = supervisor_of(member)) {
      wire::Envelope envelope;
      envelope.mutable_control()->set_kill_pid(member.hello->pid());
      send(*supervisor, envelope);
    }
  }
  dismiss(member, wire::CloseNotice::DROPPED, fmt::format("the scheduler dropped this process, which {}.", how));
}

void Server::shutdown(const std::string& reason) {
  after_saves([this, reason] { end(reason); });
}

void Server::end(const std::string& reason) {
  if (std::exchange(stopping_, true)) return;
  log::info("shutting down: {}", reason);
  watch_checkpoint(true);
  write_report();  // While the workers are still here, and before anyone learns that the run is over.
  store_.reset();  // So that whoever learns it can start the next run at once.
  const bool ranks_to_come = supervisors_seen_.size() < settings_.supervisors;
  if (!settings_.scheduler_file.empty()) withdraw_contact(settings_.scheduler_file, contact_, ranks_to_come);
  pinned_program_.reset();

  wire::Envelope envelope;
  envelope.mutable_close_notice()->set_reason("the cluster was shut down: " + reason);
  // Supervisors hear first, or they would replace the workers that end.
  for (const bool supervisors : {true, false}) {
    for (auto& [number, member] : members_) {
      if (!member.connection || (member.role == Role::supervisor) != supervisors) continue;
      send(member, envelope);
      member.connection->close_gently();
      departing_.push_back(take_connection(member));
    }
  }
  tick_timer_.set(Time{});
}

void Server::await_departures() {
  gate_.reset();  // Not before, since `shutdown` may be called from one of its handlers.
  std::erase_if(departing_, [](const std::weak_ptr<Connection>& connection) { return connection.expired(); });
  if (departing_.empty())
    ended_();
  else
    tick_timer_.set(1ms);
}

}  // namespace weft::detail
