#include "scheduler/server/server.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/hash.hpp"
#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/memory/pages.hpp"
#include "common/protocol/flush_request.hpp"
#include "common/protocol/run_environment.hpp"
#include "scheduler/dashboard/address.hpp"
#include "scheduler/server/scheduler_file.hpp"
#include "scheduler/status/snapshot.hpp"
#include "scheduler/trace/trace_service.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;
using Role = Member::Role;

constexpr Duration flush_round_timeout = 500ms;

template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

bool is_wildcard(const std::string& host) { return host.empty() || host == "0.0.0.0" || host == "::"; }

// An idle scheduler ticks only to notice silent members, and its wake-ups are all that an idle cluster costs, so it
// ticks less often.
Duration tick_interval_for(const ServerSettings& settings, bool idle) {
  return std::clamp<Duration>(settings.worker_ttl / 8, 5ms, idle && settings.idle_timeout == Duration{} ? 1s : 250ms);
}

}  // namespace

Server::Server(EventLoop& loop, ServerSettings settings, std::function<void()> ended)
    : loop_{loop},
      settings_{std::move(settings)},
      ended_{std::move(ended)},
      core_{{.no_workers_timeout = settings_.no_workers_timeout, .checkpointing = !settings_.checkpoint_file.empty()}},
      cluster_{{.worker_ttl = settings_.worker_ttl,
                .supervisors = settings_.supervisors,
                .job = settings_.job,
                .run_id_seed = hash_bytes(make_token())},
               core_},
      checkpoint_{core_,
                  settings_.checkpoint_file,
                  {.wake = [this] { loop_.post([this] { request_pass(); }); },
                   .warn_user = [this](const std::string& text) { warn_user(text); }}},
      recorder_{Clock::now()},
      status_{loop,
              recorder_,
              settings_.report_file,
              {.snapshot =
                   [this](const StatusLinks& links) {
                     const Time now = Clock::now();
                     task_status_.observe(now);
                     return take_snapshot({core_, cluster_, recorder_, task_status_, connection_info_, links},
                                          checkpoint_.describe(now), now);
                   },
               .send = [this](MemberId id, const wire::Envelope& envelope) { connections_.send(id, envelope); },
               .find_worker = [this](const std::string& name) -> const Member* {
                 const auto found = core_.workers().find(name);
                 return found != core_.workers().end() ? cluster_.membership().find_peer(found->second->id) : nullptr;
               }}},
      final_flush_{loop, [this](MemberId id) { connections_.send(id, flush_request()); }, flush_round_timeout},
      tick_interval_{tick_interval_for(settings_, false)},
      tick_timer_{loop, [this] { stopping_ ? await_closed_connections() : tick(); }} {
  listen();
  open_dashboard();
  open_trace();
  if (!settings_.scheduler_file.empty()) publish_connection_info(settings_.scheduler_file, connection_info_);
  log::info("scheduler at {}{}{}", connection_info_.url(), settings_.scheduler_file.empty() ? "" : ", written to ",
            settings_.scheduler_file);
  status_.announce_dashboard();
  tick_timer_.set(tick_interval_);
}

Server::~Server() = default;

void Server::listen() {
  connection_info_.credentials = {make_token(), settings_.tls};
  connection_info_.run = settings_.run;
  acceptor_.emplace(
      loop_,
      Acceptor::Settings{
          settings_.host, settings_.ports, connection_info_.credentials,
          std::min(handshake_limit, settings_.worker_ttl),
          "This is the task port of a weft scheduler, not its dashboard. `weft dashboard` says where that is.\n"},
      Acceptor::Handlers{
          [this](MemberId id, std::shared_ptr<Connection> connection) { on_opened(id, std::move(connection)); },
          [this](MemberId id, Frame frame) { on_frame(id, std::move(frame)); }, [this](MemberId id) { on_drained(id); },
          [this](MemberId id, const Connection::Ending& ending) { on_closed(id, ending); }});

  const std::vector<std::string> hosts = is_wildcard(settings_.host) ? own_addresses() : std::vector{settings_.host};
  connection_info_.address = {hosts.front(), acceptor_->port()};
  connection_info_.other_hosts.assign(hosts.begin() + 1, hosts.end());
}

void Server::open_dashboard() {
  std::optional<Address> address = dashboard::parse_address(settings_.dashboard_address);
  if (!address) return;
  // A local cluster's dashboard stays on loopback, even if the setting names another host for other clusters.
  if (address->host.empty() || settings_.supervisors == 1) address->host = settings_.host;
  if (is_wildcard(address->host)) address->host.clear();
  const std::uint16_t port =
      status_.open_dashboard({*address, connection_info_.credentials.token, settings_.login_host});
  const Address reachable{address->host.empty() ? own_addresses().front() : address->host, port};
  connection_info_.dashboard = fmt::format("http://{}/", reachable.text());
}

void Server::open_trace() {
  if (settings_.trace_file.empty()) return;
  trace_ = std::make_unique<TraceService>(
      loop_, settings_.trace_file,
      [this](MemberId id, const wire::Envelope& envelope) { connections_.send(id, envelope); });
}

// Connections.

void Server::on_opened(MemberId id, std::shared_ptr<Connection> connection) {
  if (stopping_) return connection->close();
  (void)connection->take_activity();
  connections_.add(id, std::move(connection));
  cluster_.on_connected(id, tick_interval_);
}

void Server::on_frame(MemberId id, Frame frame) {
  const StepTimer step = recorder_.time_step();
  const Time now = step.began();
  const wire::Envelope& envelope = decoder_.parse(std::move(frame));
  request_pass();
  Member& sender = cluster_.on_received(id, envelope, tick_interval_);
  const Role role = sender.role;  // Handling the message may remove the sender.
  // The bytes of this frame have now been counted as a sign of life, so the next tick must not count them again.
  if (!sender.is_client()) (void)connections_.find(id)->take_activity();

  if (envelope.has_report() && sender.peer != PeerId::none) {
    cluster_.on_report(sender, decoder_.report(), now);
    idle_for_ = {};
  } else if (envelope.has_heartbeat()) {
    on_heartbeat(sender, envelope.heartbeat(), now);
  } else if (envelope.has_activity() && role == Role::worker) {
    recorder_.record_activity(sender.spec().name(), envelope.activity(), now);
  } else if (!envelope.profile().empty() && role == Role::worker) {
    status_.on_profile(sender, envelope.profile());
  } else if (envelope.has_output() && role == Role::supervisor) {
    if (cluster_.specs().belongs_to(envelope.output().worker(), id)) recorder_.record_output(envelope.output(), now);
  } else if (envelope.flushed() && (role == Role::worker || role == Role::supervisor)) {
    final_flush_.on_settled(id);
  } else if (!envelope.trace().empty() && role == Role::worker) {
    if (trace_) trace_->on_batch(sender, envelope.trace(), now);
  } else if (envelope.has_request() && !envelope.has_hello()) {
    on_request(sender, envelope, now);
  } else {
    cluster_.on_message(sender, envelope, now);
    run_commands();
    if (trace_ && envelope.has_hello()) trace_->on_hello(cluster_.membership().find(id));
  }
  decoder_.clear();

  if (role == Role::worker) return;
  if (Connection* connection = connections_.find(id);
      connection != nullptr && connection->backlog() > max_backlog_bytes)
    connection->pause_reading(true);
}

void Server::on_heartbeat(Member& sender, const wire::Heartbeat& heartbeat, Time now) {
  if (const std::string warning = cluster_.on_heartbeat(sender, heartbeat, now); !warning.empty()) warn_user(warning);
  if (sender.role == Role::worker && sender.peer != PeerId::none)
    task_status_.on_heartbeat(sender.spec().name(), sender.peer, heartbeat, now);
  // The echo shows the sender that the scheduler is alive. Bytes that are already queued will show it just as well.
  if (connections_.find(sender.id)->backlog() != 0) return;
  wire::Envelope echo;
  echo.mutable_heartbeat();
  connections_.send(sender.id, echo);
}

void Server::on_request(Member& sender, const wire::Envelope& envelope, Time now) {
  const wire::Request& request = envelope.request();
  wire::Envelope answer;
  wire::Reply& reply = *answer.mutable_reply();
  reply.set_number(request.number());
  if (CheckpointBridge::handles(request)) {
    reply.set_text(checkpoint_.answer(request, sender.role == Role::client, now));
    connections_.send(sender.id, answer);
  } else if (request.has_shutdown()) {
    shutdown({RunEnding::Cause::shutdown, fmt::format("`weft shutdown` was run on {}.", sender.hello->host())});
  } else if (request.has_status()) {
    status_.request(sender, request.number());
  } else if (request.has_dashboard_link()) {
    reply.set_text(status_.links().dashboard_link);
    send_reply(sender.id, std::move(reply));
  } else {
    cluster_.on_message(sender, envelope, now);
    run_commands();
  }
}

void Server::on_drained(MemberId id) {
  const Member* member = cluster_.membership().find(id);
  if (member != nullptr && orders_.send_to(*member)) request_pass();
}

void Server::on_closed(MemberId id, const Connection::Ending& ending) {
  if (ending.misbehaved)
    log::warning("closed the connection from {}: {}.", connections_.find(id)->peer_text(), ending.reason);
  const StepTimer step = recorder_.time_step();
  connections_.forget(id);
  if (trace_) trace_->on_disconnected(id, step.began());
  final_flush_.on_settled(id);
  status_.on_closed(id);
  request_pass();
  if (ending.misbehaved)
    cluster_.on_protocol_error(id, ending.reason, step.began());
  else
    cluster_.on_disconnected(id, step.began());
  run_commands();
}

// Passes and ticks.

// The pass is posted and not run at once, so that one pass serves all the frames that the loop has ready.
void Server::request_pass() {
  if (!std::exchange(pass_requested_, true)) loop_.post([this] { pass(); });
}

void Server::pass() {
  pass_requested_ = false;
  if (stopping_) return;
  const StepTimer step = recorder_.time_step();
  cluster_.pass(step.began());
  run_commands();
  if (checkpoint_.is_open()) {
    const Time now = Clock::now();
    if (checkpoint_.exchange(now)) request_pass();
    const bool has_clients = cluster_.programs().client_count() > 0;
    for (std::function<void()>& done : checkpoint_.take_finished_waiters(has_clients, now)) loop_.post(std::move(done));
  }
  write_payloads();
  cluster_.answer_requests();
  run_commands();
  const bool more_to_send = orders_.send_some();
  for (const std::string& warning : core_.take_warnings()) {
    if (!settings_.shares_log_with_client || cluster_.programs().client_count() == 0) log::warning("{}", warning);
  }
  if (more_to_send || cluster_.wants_pass()) request_pass();
}

void Server::write_payloads() {
  std::vector<SpillItem> batch = core_.take_payloads_to_write();
  if (batch.empty()) return;
  disk_.write(std::move(batch), [this](std::vector<SpillItem> written, const std::string& error) {
    core_.payloads_written(std::move(written), error);
    request_pass();
  });
}

void Server::tick() {
  const StepTimer step = recorder_.time_step();
  const Time now = step.began();
  cluster_.tick(now, tick_interval_, [this](MemberId id) { return connections_.find(id)->take_activity(); });
  task_status_.observe(now);
  checkpoint_.warn_of_problems(cluster_.programs().client_count() == 0, now);
  for (const std::string& record : failure_logger_.take_records(core_.failures(), now)) log::info("{}", record);
  orders_.tick(now);
  clear_page_cache();
  pass();

  idle_for_ = core_.has_pending_tasks() ? Duration{} : idle_for_ + tick_interval_;
  if (settings_.idle_timeout != Duration{} && idle_for_ >= settings_.idle_timeout)
    shutdown({RunEnding::Cause::idle,
              fmt::format("it was idle for {} (--idle-timeout)", format_duration(settings_.idle_timeout))});
  if (stopping_) return;
  // A report resets `idle_for_`, so more than one interval of it means that no report came during the last interval.
  const bool idle = idle_for_ > tick_interval_ && !cluster_.membership().has_retiring_workers();
  tick_interval_ = tick_interval_for(settings_, idle);
  tick_timer_.set(tick_interval_);
}

// Commands.

void Server::run_commands() {
  const Overloaded run{[this](const SendMessage& send) { connections_.send(send.member, send.envelope); },
                       [this](SendReply& send) { send_reply(send.member, std::move(send.reply)); },
                       [this](SendWarnings& send) { orders_.warn(send.client, std::move(send.warnings)); },
                       [this](SendProgram& send) { send_program(send); },
                       [this](const CloseConnection& close) { connections_.close(close.member, close.graceful); },
                       [this](const EnableKeepalive& enable) {
                         if (Connection* connection = connections_.find(enable.member))
                           connection->enable_keepalive(settings_.worker_ttl);
                       },
                       [this](const HoldExecutable& hold) { executables_.hold(hold.client, hold.path); },
                       [this](const ReleaseExecutable& release) { executables_.release(release.client); },
                       [this](const BeginRun& begin) {
                         checkpoint_.set_build(begin.build);
                         executables_.begin_run(begin);
                         task_status_.begin_run(Clock::now());
                       },
                       [](const WriteLog& line) { log::write(line.level, line.text); },
                       [this](const RecordJoin& join) { recorder_.record_join(*join.hello, Clock::now()); },
                       [this](const RecordExit& exit) {
                         if (trace_) trace_->on_left(exit.worker, exit.text, Clock::now());
                         recorder_.record_exit(exit, Clock::now());
                       },
                       [this](RecordLoss& loss) { recorder_.record_loss(std::move(loss.text), Clock::now()); },
                       [this](const RequestPass&) { request_pass(); }};
  for (ClusterCommand& command : cluster_.take_commands()) std::visit(run, command);
}

void Server::send_reply(MemberId id, wire::Reply reply) {
  const Member* member = cluster_.membership().find(id);
  if (member != nullptr && orders_.send_all_to(*member)) request_pass();
  wire::Envelope envelope;
  *envelope.mutable_reply() = std::move(reply);
  connections_.send(id, envelope);
}

void Server::send_program(SendProgram& command) {
  wire::Envelope envelope;
  wire::Program& program = *envelope.mutable_control()->mutable_program();
  program = std::move(command.program);
  mark_defaults(current_environment(), command.workers_inherit_environment, program);
  executables_.pin_current(
      [this, envelope, supervisor = command.supervisor](const std::optional<std::string>& path) mutable {
        if (path) envelope.mutable_control()->mutable_program()->set_path(*path);
        connections_.send(supervisor, envelope);
      });
}

// The scheduler of a cluster of fixed size runs in its client's process, so its log already reaches the user.
void Server::warn_user(const std::string& text) {
  if (settings_.supervisors != 0 || stopping_)
    log::warning("{}", text);
  else
    core_.warn(text);
}

// The autoscaler.

WorkerDemand Server::demand(std::size_t pool) {
  const StepTimer step = recorder_.time_step();
  WorkerDemand estimate = cluster_.demand().estimate(pool, step.began());
  cluster_.demand().note_cost(step.began(), Clock::now() - step.began());
  return estimate;
}

void Server::set_autoscaler_status(AutoscalerStatus status) {
  cluster_.set_autoscaler_status(std::move(status), Clock::now());
  run_commands();
  request_pass();
}

void Server::retire_job(const std::string& job) {
  cluster_.retire_job(job, Clock::now());
  run_commands();
  request_pass();
}

void Server::warn(const std::string& text) {
  core_.warn(text);
  request_pass();
}

// Shutting down.

void Server::save(const RunEnding& ending, std::function<void()> done) {
  if (stopping_) return done();
  pass();
  checkpoint_.flush(2s);
  conclude(ending, [this, done = std::move(done)] {
    disk_.remove_files();
    trace_.reset();
    done();
  });
}

void Server::conclude(const RunEnding& ending, std::function<void()> done) {
  after_flush([this, ending, done = std::move(done)] {
    status_.conclude(ending);
    done();
  });
}

void Server::after_saves(std::function<void()> done) {
  if (stopping_ || !checkpoint_.is_open()) return done();
  checkpoint_.await_saves(std::move(done), Clock::now());
  request_pass();
}

void Server::after_flush(std::function<void()> done) {
  if (stopping_ || !(trace_ || status_.has_audience())) return done();
  const Membership& membership = cluster_.membership();
  const auto add_if_responsive = [&](std::vector<MemberId>& ids, const Member& member) {
    if (member.connected && !membership.unusual_silence_of(member)) ids.push_back(member.id);
  };
  std::vector<MemberId> workers;
  std::vector<MemberId> supervisors;
  for (const auto& [name, worker] : core_.workers()) add_if_responsive(workers, *membership.find_peer(worker->id));
  for (const auto& [key, supervisor] : membership.supervisors()) add_if_responsive(supervisors, *supervisor);
  final_flush_.start(std::move(workers), std::move(supervisors), std::move(done));
}

void Server::shutdown(const RunEnding& ending) {
  after_saves([this, ending] { after_flush([this, ending] { stop(ending); }); });
}

void Server::stop(const RunEnding& ending) {
  if (std::exchange(stopping_, true)) return;
  for (const std::string& record : failure_logger_.take_records(core_.failures(), Clock::now(), true))
    log::info("{}", record);
  log::info("shutting down: {}", ending.reason);
  checkpoint_.warn_of_problems(true, Clock::now());
  // The report and the checkpoint are finished before any peer learns that the run is over. So the report still lists
  // the workers, and whoever is notified can open the checkpoint for the next run at once.
  status_.conclude(ending);
  status_.stop_answering();
  checkpoint_.close();
  trace_.reset();
  const Membership& membership = cluster_.membership();
  if (!settings_.scheduler_file.empty())
    remove_scheduler_file(settings_.scheduler_file, connection_info_, cluster_.forecast().has_missing_ranks());
  executables_.close();
  disk_.remove_files();

  wire::Envelope notice;
  notice.mutable_close_notice()->set_reason("the cluster was shut down: " + ending.reason);
  // Supervisors are notified first, or they would restart the workers that exit.
  for (const auto& [key, supervisor] : membership.supervisors()) connections_.close_with(supervisor->id, notice);
  connections_.close_all_with(notice);
  tick_timer_.set(Time{});
}

void Server::await_closed_connections() {
  acceptor_.reset();  // `stop` cannot do this, because it may be called from one of the acceptor's handlers.
  if (connections_.all_closed())
    ended_();
  else
    tick_timer_.set(1ms);
}

}  // namespace weft::detail::scheduler
