#include "client/session/session.hpp"

#include <wire.pb.h>

#include <algorithm>

#include <weft/error.hpp>

#include "client/session/callbacks.hpp"
#include "client/session/open_sessions.hpp"
#include "common/base/hash.hpp"
#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/memory/heap_growth.hpp"

namespace weft::detail {
namespace {

// A submit that follows a pause is sent at once. During a burst, submits are sent this often, or once there are
// `max_unsent_submits`.
constexpr Duration burst_interval = std::chrono::microseconds{250};
constexpr std::size_t max_unsent_submits = 2048;
// A submit blocks while more than this is waiting to be written to the scheduler.
constexpr std::size_t max_backlog_bytes = std::size_t{16} << 20;
constexpr std::size_t max_futures_per_task = 10'000'000;

}  // namespace

Client Session::latest_client() {
  return client::with_latest_session([](Session& session) {
    return Client{std::shared_ptr<Session>{session.self_, &session}};
  });
}

void Session::refuse_forked_child() {
  throw Error{
      "a forked child cannot use its parent's Client or futures, since it has no connection to the cluster. "
      "Get the values before the fork, and submit tasks from the parent."};
}

Session::Session() : ticker_{loop_, [this] { tick(); }} {}

Session::~Session() {
  loop_.stop();
  link_.reset();
  // ThreadSanitizer cannot see the reference count, so the lock shows it that other threads are done with the session.
  const std::lock_guard lock{mutex_};
}

Client Session::connect(ConnectOptions destination, std::function<void(wire::Hello&)> introduce,
                        std::function<void()> afterwards) {
  const auto session = std::make_shared<Session>();
  session->self_ = session;
  Client client{{session.get(), [session, afterwards = std::move(afterwards)](Session*) {
                   // A forked child has none of the session's threads, and the cluster is its parent's.
                   if (!session->in_own_process()) return;
                   client::finish_callbacks(*session, [&] {
                     session->await_detached_tasks(afterwards != nullptr);
                     session->await_actors();
                     session->close();
                   });
                   if (afterwards) afterwards();
                 }}};
  session->start_link(std::move(destination), std::move(introduce));
  session->loop_.start_thread("weft-client");
  session->wait_seceded(never, [&] { return session->connection_ != nullptr; });
  return client;
}

void Session::set_hooks(client::TaskHooks& task_hooks, client::LinkHooks& link_hooks) {
  task_hooks_ = &task_hooks;
  link_hooks_ = &link_hooks;
}

void Session::start_link(ConnectOptions destination, std::function<void(wire::Hello&)> introduce) {
  const auto drained = [this] {
    const Lock lock{*this};
    changed_.notify_all();
  };
  link_ = std::make_unique<SchedulerLink>(
      loop_, std::move(destination),
      SchedulerLink::Handlers{
          std::move(introduce), [this](const wire::Welcome& welcome) { on_welcome(PeerId{welcome.peer()}); },
          [this](const wire::Envelope& envelope, Decoder& decoder) { on_message(envelope, decoder); },
          [this](const SchedulerLink::Loss& loss) { on_loss(loss); }, drained,
          [this](wire::Heartbeat& heartbeat) {
            if (link_hooks_ != nullptr) link_hooks_->fill_heartbeat(heartbeat);
          }});
}

// The scheduler must learn of detached tasks before it sees this client leave, and a cluster that the client owns must
// not be stopped while they run.
void Session::await_detached_tasks(bool owns_cluster) {
  if (!connection_ || !(has_detached_tasks_ || owns_cluster)) return;
  wire::Request leave;
  leave.set_leave(true);
  try {
    if (request(leave, Clock::now() + std::chrono::seconds{2})) return;
    log::warning("the program has ended, and waits for the tasks that were given to fire_and_forget.");
    (void)request(leave);
  } catch (const ConnectionLost&) {
    return;  // There is nothing left to wait for.
  }
}

// The program has dropped its handles just now, and counts on its last calls and on the destructors.
void Session::await_actors() {
  constexpr Duration limit = std::chrono::seconds{10};
  if (!connection_ || !has_used_actors_) return;
  wire::Request ended;
  ended.set_actors_ended(true);
  try {
    if (request(ended, Clock::now() + limit)) return;
    log::warning(
        "the program has ended, and after {} an actor still has calls or its destructor to run, which are cancelled. "
        "Wait for its last call first.",
        format_duration(limit));
  } catch (const ConnectionLost&) {
    return;  // There is nothing left to wait for.
  }
}

void Session::close() {
  loop_.stop();
  client::remove_open_session(*this);
  sharing_.expire(never);
  fetcher_.reset();
  transports_.close();
  link_.reset();
  std::shared_ptr<Session> last;
  const Lock lock{*this};
  futures_.disconnect(
      make_failure(Failure::Kind::connection_lost,
                   "the last copy of this future's Client is gone. Keep the Client for as long as its futures."));
  for (const auto& [key, hold] : held_locks_.take_all(TaskId::none)) futures_.release(*hold);
  closed_ = true;
  changed_.notify_all();
  if (futures_.size() == 0) last = std::move(self_);
}

void Session::on_welcome(PeerId self) {
  if (link_hooks_ != nullptr) link_hooks_->on_welcome();
  const auto delivered = [this](std::vector<Result>& results) {
    if (link_hooks_ != nullptr) link_hooks_->on_fetched(results);
    const Lock lock{*this};
    for (Result& result : results) futures_.on_fetched(result);
  };
  const auto failed = [this](const TaskIds& ids) {
    if (link_hooks_ != nullptr) link_hooks_->on_fetch_failed(ids);
    const Lock lock{*this};
    for (const TaskId id : ids) futures_.on_fetch_failed(id);
  };
  fetcher_.emplace(loop_, transports_, link_->connection_info().credentials, std::min(link_->ttl(), handshake_limit),
                   transfer::Fetcher::Handlers{delivered, failed});
  client::add_open_session(*this);
  const Lock lock{*this};
  futures_.set_peer(self);
  connection_ = link_->connection();
  changed_.notify_all();
}

void Session::on_message(const wire::Envelope& envelope, Decoder& decoder) {
  if (envelope.has_orders()) {
    Orders& orders = decoder.orders();
    for (const std::string& warning : orders.warnings) log::warning("{}", warning);
    if (orders.backpressure != Backpressure::unchanged) {
      const Lock lock{*this};
      has_backpressure_ = orders.backpressure == Backpressure::on;
      changed_.notify_all();
    }
    if (link_hooks_ != nullptr) return link_hooks_->on_orders(orders);
    const Lock lock{*this};
    const bool could_submit = throttle_.may_resume(futures_.pending_count());
    futures_.receive(orders);
    if (!could_submit && throttle_.may_resume(futures_.pending_count())) changed_.notify_all();
  } else if (envelope.has_control()) {
    if (link_hooks_ != nullptr) link_hooks_->on_control(envelope.control());
  } else if (!envelope.trace().empty()) {
    if (link_hooks_ != nullptr) link_hooks_->on_trace_order(envelope.trace());
  } else if (envelope.has_reply()) {
    const Lock lock{*this};
    replies_.on_reply(envelope.reply());
    changed_.notify_all();
  }
}

void Session::on_loss(const SchedulerLink::Loss& loss) {
  if (link_hooks_ != nullptr) return link_hooks_->on_loss(loss);
  const Lock lock{*this};
  futures_.disconnect(make_failure(Failure::Kind::connection_lost, loss.reason));
  changed_.notify_all();
}

void Session::tick() {
  Lock lock{*this};
  const Time next = link_hooks_ != nullptr ? link_hooks_->tick(lock) : outbox_.tick(Clock::now());
  lock.unlock();
  ticker_.set(next);
}

// Frames are queued under the lock, which keeps them in order, and are written once the lock is free.
void Session::unlock_and_run_commands() {
  const std::shared_ptr<Session> alive = self_;
  client::Outbox::Commands commands = outbox_.take_commands();
  const bool connected = connection_ && !futures_.disconnected();
  bool queued = false;
  if (commands.send_report && connected) {
    if (link_hooks_ != nullptr) link_hooks_->complete_report();
    Report& report = outbox_.report();
    queued = !report.empty();
    if (queued) connection_->queue(encoder_.report(report));
    report.clear();
  }
  const std::vector<std::shared_ptr<client::Parker>> parkers = std::exchange(to_unpark_, {});
  const std::vector<std::shared_ptr<Connection>> to_flush = std::exchange(to_flush_, {});
  mutex_.unlock();

  for (const std::shared_ptr<Connection>& connection : to_flush) connection->flush();
  for (const std::shared_ptr<client::Parker>& parker : parkers) parker->unpark();
  if (queued) connection_->flush();
  if (!connected) return;
  if (!commands.fetches.empty()) {
    loop_.post([this, orders = std::move(commands.fetches)] {
      if (link_hooks_ != nullptr) link_hooks_->on_fetching(orders);
      fetcher_->fetch(orders);
    });
  }
  if (commands.start_ticking) loop_.post([this] { ticker_.set(client::Outbox::tick_interval); });
}

void Session::check_own(const FutureState* future) const {
  if (future == nullptr) throw Error{"this future is empty. Assign it the result of submit before you use it."};
  if (future->session != this) {
    throw Error{"this future belongs to another connection. Use it with the Client that made it, or pass its value."};
  }
}

void Session::check_own(const std::vector<Handle>& handles) const {
  if (handles.size() > max_futures_per_task) {
    throw Error{"a task or value has more than 10 million futures. Combine them in a tree of tasks."};
  }
  for (const Handle& handle : handles) check_own(handle.get());
}

std::vector<FutureState*> Session::take_references(std::vector<Handle>& handles) const {
  std::vector<FutureState*> futures;
  if (handles.empty()) return futures;
  check_own(handles);
  futures.reserve(handles.size());
  for (Handle& handle : handles) futures.push_back(handle.detach());
  return futures;
}

inline bool Session::has_capacity(bool has_large_arguments) const {
  return connection_->backlog() <= max_backlog_bytes && !(has_large_arguments && has_backpressure_);
}

client::Call Session::make_call(const Function* function, Writer& arguments, TaskPolicyPtr policy,
                                const SubmitOptions* submit_options, bool is_nested) {
  if (submit_options != nullptr && submit_options->after.get() != nullptr)
    arguments.inputs.push_back(submit_options->after);
  if (!arguments.futures.empty())
    check_own(arguments.futures);  // A throw must come before any reference is taken over.
  const bool has_parts =
      arguments.has_blocks() || arguments.common_head.size() != 0 || !arguments.long_arguments.empty();
  if (const bool is_large = has_parts || arguments.position() > small_value_limit; !has_capacity(is_large))
    await_capacity(is_large);
  const PreviewHints hints = PreviewHints::of(arguments);
  client::Call call = has_parts && function != nullptr
                          ? make_sharing_call(*function, arguments, policy, is_nested)
                          : make_whole_call(function, arguments, std::move(policy), is_nested);
  call.hints = hints;
  return call;
}

inline client::Call Session::make_whole_call(const Function* function, Writer& arguments, TaskPolicyPtr&& policy,
                                             bool is_nested) const {
  client::Call call{function, arguments.finish()};
  if (!arguments.inputs.empty()) call.inputs = take_references(arguments.inputs);
  if (!arguments.futures.empty()) call.futures = take_references(arguments.futures);
  call.policy = std::move(policy);
  if (!is_nested) return call;
  call.hash = hash_bytes(call.arguments.head.view());
  for (const Bytes& block : call.arguments.blocks) call.hash = hash_bytes(block.view(), call.hash);
  return call;
}

client::Call Session::make_sharing_call(const Function& function, Writer& arguments, const TaskPolicyPtr& policy,
                                        bool is_nested) {
  const auto scatter = [&](const Bytes& part, std::uint64_t hash) {
    return scatter_part(part, hash, policy_of(policy).needs);
  };
  client::ArgumentSharing::Split split = sharing_.split(arguments, policy, is_nested, scatter);
  for (Handle& part : split.inputs) arguments.inputs.push_back(std::move(part));
  return {&function,
          std::move(split.arguments),
          take_references(arguments.inputs),
          take_references(arguments.futures),
          std::move(split.policy),
          split.hash};
}

Handle Session::scatter_part(const Bytes& part, std::uint64_t hash, const ResourceSet& reader_needs) {
  loop_.post([this] { sharing_timer_.set(client::ArgumentSharing::min_idle_timeout); });
  if (FutureState* local = task_hooks_ != nullptr ? task_hooks_->share_part(part, hash) : nullptr) return Handle{local};
  const Lock lock{*this};
  return Handle{&futures_.submit(client::shared_part_call(part, hash, reader_needs))};
}

FutureState* Session::submit_root(const Function* function, Writer& arguments, const SubmitOptions* submit_options) {
  client::Call call = make_call(function, arguments, submit_options != nullptr ? submit_options->policy : nullptr,
                                submit_options, false);
  Lock lock{*this};
  FutureState& future = futures_.submit(std::move(call));
  pace_submits();
  if (task_hooks_ == nullptr && throttle_.should_pause(futures_.size(), futures_.pending_count())) pause_submits(lock);
  return &future;
}

void Session::pause_submits(Lock& lock) {
  outbox_.flush();
  changed_.wait_for(lock, client::SubmitThrottle::max_pause,
                    [&] { return throttle_.may_resume(futures_.pending_count()); });
  throttle_.on_resumed(futures_.pending_count());
}

void Session::add_setup(const Function& function, Writer& arguments) {
  if (task_hooks_ != nullptr)
    throw Error{"Client::setup was called on a worker. Call it on the Client that weft::init returned."};
  if (!arguments.futures.empty() || !arguments.inputs.empty()) {
    throw Error{
        "a setup cannot receive a future, since it must be able to run on any later worker. Pass the future's value."};
  }
  await_capacity(false);
  const Lock lock{*this};
  futures_.add_setup(function, arguments.finish());
}

void Session::pace_submits() {
  // Reading the clock costs a fifth of a submit, so in a burst it is read only now and then.
  const std::size_t unsent = outbox_.report().submits.size();
  if (unsent > 32 && unsent % 32 != 0) return;
  const Time now = Clock::now();
  if (now - last_submit_flush_ < burst_interval && unsent < max_unsent_submits) return;
  last_submit_flush_ = now;
  outbox_.flush();
}

// A task keeps its slots meanwhile. Otherwise its siblings would start, each to make more arguments and wait in turn.
void Session::await_capacity(bool has_large_arguments) {
  Lock lock{*this};
  while (!has_capacity(has_large_arguments)) {
    if (const FailurePtr& failure = futures_.disconnected()) raise(*failure);
    if (task_hooks_ != nullptr) {
      task_hooks_->throw_if_stopped();
      task_hooks_->set_timeout_paused(true);
    }
    changed_.wait_for(lock, std::chrono::milliseconds{100});
    if (task_hooks_ != nullptr) task_hooks_->set_timeout_paused(false);
  }
}

// Waits for a condition of the connection, without the slots of the calling task. Throws ConnectionLost.
template <class Condition>
bool Session::wait_seceded(Time deadline, Condition condition) {
  const bool seceded = task_hooks_ != nullptr && task_hooks_->secede();
  Lock lock{*this};
  const auto over = [&] { return condition() || futures_.disconnected(); };
  if (deadline == never)
    changed_.wait(lock, over);
  else
    changed_.wait_until(lock, deadline, over);
  const bool met = condition();
  const FailurePtr failure = futures_.disconnected();
  lock.unlock();
  if (seceded) task_hooks_->rejoin();
  if (!met && failure) raise(*failure);
  return met;
}

std::unique_ptr<wire::Reply> Session::request(const wire::Request& request, Time deadline) {
  wire::Envelope envelope;
  *envelope.mutable_request() = request;
  Lock lock{*this};
  const std::uint64_t request_number = replies_.expect();
  envelope.mutable_request()->set_number(request_number);
  outbox_.flush();  // The answer must reflect all that the program has done so far.
  lock.unlock();

  connection_->send(make_frame(envelope));
  wait_seceded(deadline, [&] { return replies_.has_reply(request_number); });
  lock.lock();
  return replies_.take(request_number);
}

void Session::release(FutureState& future) {
  if (!in_own_process()) return;
  std::shared_ptr<Session> last;
  const Lock lock{*this};
  futures_.release(future);
  if (closed_ && futures_.size() == 0) last = std::move(self_);
}

void Session::cancel(FutureState& future) {
  Lock lock{*this};
  if (task_hooks_ != nullptr)
    task_hooks_->cancel(lock, future);
  else
    futures_.cancel(future);
}

void Session::detach(FutureList futures) {
  for (std::size_t i = 0; i < futures.count; ++i) check_own(futures[i]);
  const Lock lock{*this};
  has_detached_tasks_ = true;
  for (std::size_t i = 0; i < futures.count; ++i) futures_.detach(*futures[i]);
}

TaskId Session::ensure_id(FutureState& future) {
  const Lock lock{*this};
  return futures_.ensure_id(future);
}

// Blocks until the wait is satisfied or the deadline has passed.
void Session::sleep(Lock& lock, client::Wait& wait, Time deadline) {
  if (task_hooks_ != nullptr && task_hooks_->park(lock, wait, deadline)) return;
  block_thread(lock, wait, deadline);
}

void Session::block_thread(Lock& lock, client::Wait& wait, Time deadline) {
  const auto parker = std::make_shared<client::Parker>();
  wait.wake = [this, &parker] { unpark_after_unlock(parker); };
  outbox_.flush_requests();
  lock.unlock();
  parker->park(deadline);
  lock.lock();
  wait.wake = nullptr;
}

void Session::run_inline(Lock& lock, FutureState& future) {
  if (future.producer != nullptr) task_hooks_->run_inline(lock, future);
}

bool Session::await(Lock& lock, FutureState& future, bool needs_value, Time deadline) {
  if (deadline == never) run_inline(lock, future);
  while (!future.settled(needs_value)) {
    if (needs_value) futures_.demand(future);
    client::Wait wait{future, needs_value};
    sleep(lock, wait, deadline);
    if (deadline != never) break;
  }
  return future.settled(needs_value);
}

void Session::await_keeping_slots(Lock& lock, FutureState& future) {
  while (!future.settled(false)) {
    client::Wait wait{future, false};
    block_thread(lock, wait, never);
  }
}

bool Session::wait(FutureState& future, Time deadline) {
  Lock lock{*this};
  return await(lock, future, false, deadline);
}

std::optional<Value> Session::load_value(Lock& lock, FutureState& future) {
  if (task_hooks_ != nullptr) return task_hooks_->load_value(lock, future);
  return future.status() == FutureState::Status::cached ? client::FutureTable::take_cached(future) : future.value;
}

Fetched Session::fetch(FutureState& future) {
  Lock lock{*this};
  while (true) {
    await(lock, future, true, never);
    if (future.status() == FutureState::Status::ready) return {future.value, future.futures()};
    if (future.failed()) raise(*future.extra->failure);
    if (std::optional<Value> value = load_value(lock, future)) {
      Fetched fetched{std::move(*value), future.futures()};
      lock.unlock();
      grow_heap_ahead(fetched.value.head.size());  // The caller decodes the head into objects of about its size.
      return fetched;
    }
  }
}

Fetched Session::input(FutureState& future) {
  Lock lock{*this};
  std::optional<Value> value = future.has_value() ? load_value(lock, future) : std::nullopt;
  if (!value) throw InputLost{};
  return {std::move(*value), future.futures()};
}

void Session::prefetch(FutureList futures) {
  Lock lock{*this};
  for (std::size_t i = 0; i < futures.count; ++i) {
    check_own(futures[i]);
    FutureState& future = *futures[i];
    run_inline(lock, future);
    if (future.failed()) return;  // The gather will throw at this future, and needs no later one.
    futures_.demand(future);
  }
}

void Session::add_completions(client::Wait& wait, FutureList futures) {
  wait.add(futures);
  if (wait.wake) outbox_.flush_requests();
  futures_.run_deferred();  // A task that was parked on the wait may be able to resume.
}

client::Wait::Settled Session::next_completion(client::Wait& wait) {
  Lock lock{*this};
  while (!wait.satisfied()) sleep(lock, wait, never);
  return wait.take();
}

}  // namespace weft::detail
