#include "client/session/session.hpp"

#include <wire.pb.h>

#include <weft/error.hpp>

#include "client/api/callbacks.hpp"
#include "common/base/log.hpp"

namespace weft::detail {
namespace {

// A submit that follows a pause goes out at once. In a burst they go out this often.
constexpr Duration burst_interval = std::chrono::microseconds{250};
constexpr std::size_t max_unsent_submits = 2048;
constexpr std::size_t max_backlog_bytes = std::size_t{16} << 20;
constexpr std::size_t max_futures_per_task = 10'000'000;

// Oldest first.
struct OpenSessions {
  std::mutex mutex;
  std::vector<Session*> sessions;
};

OpenSessions& open_sessions() {
  static auto* const open = new OpenSessions;  // Threads may use it while the process exits.
  return *open;
}

}  // namespace

Client Session::latest_client() {
  OpenSessions& open = open_sessions();
  const std::lock_guard lock{open.mutex};
  if (open.sessions.empty()) throw Error{"there is no cluster for a future to belong to. Call weft::init first."};
  Session& session = *open.sessions.back();
  return Client{std::shared_ptr<Session>{session.self_, &session}};
}

void Session::refuse_forked_child() {
  throw Error{
      "a forked child cannot use its parent's Client or futures, since it has no connection to the cluster. "
      "Get the values before the fork, and submit tasks from the parent."};
}

Session::Session(std::unique_ptr<Ledger> ledger) : ledger_{std::move(ledger)}, ticker_{loop_, [this] { tick(); }} {
  ledger_->session = this;
}

Session::~Session() {
  loop_.stop();
  link_.reset();
}

Client Session::connect(ConnectOptions destination, std::function<void(wire::Hello&)> introduce,
                        std::function<void()> afterwards) {
  const auto session = std::make_shared<Session>(std::make_unique<Ledger>());
  session->self_ = session;
  Client client{{session.get(), [session, afterwards = std::move(afterwards)](Session*) {
                   // A forked child has none of our threads, and the cluster is its parent's.
                   if (!session->in_own_process()) return;
                   finish_callbacks(*session, [&] {
                     session->await_fired_tasks(afterwards != nullptr);
                     session->close();
                   });
                   if (afterwards) afterwards();
                 }}};
  session->start_link(std::move(destination), std::move(introduce));
  session->loop_.start_thread("weft-client");
  session->wait_aside(never, [&] { return session->connection_ != nullptr; });
  return client;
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
          [this](wire::Heartbeat& heartbeat) { fill_heartbeat(heartbeat); }});
}

// The scheduler must have heard of them before it sees this client go, and must not be ended under them.
void Session::await_fired_tasks(bool owns_cluster) {
  if (!connection_ || !(has_fired_ || owns_cluster)) return;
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

void Session::close() {
  loop_.stop();
  {
    const std::lock_guard lock{open_sessions().mutex};
    std::erase(open_sessions().sessions, this);
  }
  fetcher_.reset();
  transports_.close();
  link_.reset();
  std::shared_ptr<Session> last;
  const Lock lock{*this};
  ledger_->disconnect(
      make_failure(Failure::Kind::connection_lost,
                   "the last copy of this future's Client is gone. Keep the Client for as long as its futures."));
  closed_ = true;
  changed_.notify_all();
  if (ledger_->cell_count() == 0) last = std::move(self_);
}

void Session::on_welcome(PeerId self) {
  const auto delivered = [this](std::vector<Result>& results) {
    const Lock lock{*this};
    for (Result& result : results) ledger_->delivered(result);
  };
  const auto failed = [this](const TaskIds& ids) {
    const Lock lock{*this};
    for (const TaskId id : ids) ledger_->fetch_failed(id);
  };
  fetcher_.emplace(loop_, transports_, link_->contact().credentials, std::min(link_->ttl(), handshake_limit),
                   Fetcher::Handlers{delivered, failed});
  {
    const std::lock_guard lock{open_sessions().mutex};
    open_sessions().sessions.push_back(this);
  }
  const Lock lock{*this};
  ledger_->join(self);
  connection_ = link_->connection();
  changed_.notify_all();
}

void Session::on_message(const wire::Envelope& envelope, Decoder& decoder) {
  if (envelope.has_orders()) {
    Orders& orders = decoder.orders();
    for (const std::string& warning : orders.warnings) log::warning("{}", warning);
    std::uint64_t bytes = 0;
    for (const TaskSpec& spec : orders.assigns) bytes += spec.arguments.size();
    Lock lock{*this};
    ledger_->receive(orders);
    lock.unlock();
    after_orders(bytes);
  } else if (envelope.has_reply()) {
    const Lock lock{*this};
    const auto slot = replies_.find(envelope.reply().number());
    if (slot != replies_.end()) slot->second = std::make_unique<wire::Reply>(envelope.reply());
    changed_.notify_all();
  }
}

void Session::on_loss(const SchedulerLink::Loss& loss) {
  const Lock lock{*this};
  ledger_->disconnect(make_failure(Failure::Kind::connection_lost, loss.reason));
  changed_.notify_all();
}

void Session::tick() {
  Lock lock{*this};
  const Time next = ledger_->tick(Clock::now());
  after_tick(lock);
  lock.unlock();
  ticker_.set(next);
}

// Frames are queued under the lock, which keeps them in order, and written after it.
void Session::unlock_and_act() {
  const std::shared_ptr<Session> alive = self_;
  Ledger::Commands commands = ledger_->take_commands();
  const bool connected = connection_ && !ledger_->disconnected();
  bool queued = false;
  if (commands.send_report && connected) {
    Report& report = ledger_->finish_report();
    queued = !report.empty();
    if (queued) connection_->queue(encoder_.report(report));
    report.clear();
  }
  const std::vector<std::shared_ptr<Bell>> bells = std::exchange(bells_, {});
  mutex_.unlock();

  for (const std::shared_ptr<Bell>& bell : bells) bell->ring();
  if (queued) connection_->flush();
  if (!connected) return;
  if (!commands.fetches.empty()) loop_.post([this, orders = std::move(commands.fetches)] { fetcher_->fetch(orders); });
  if (commands.start_ticking) loop_.post([this] { ticker_.set(std::chrono::milliseconds{1}); });
}

void Session::check_own(const Cell* cell) const {
  if (cell == nullptr) throw Error{"this future is empty. Assign it the result of submit before you use it."};
  if (cell->ledger != ledger_.get()) {
    throw Error{"this future belongs to another connection. Use it with the Client that made it, or pass its value."};
  }
}

void Session::check_own(const std::vector<Handle>& futures) const {
  if (futures.size() > max_futures_per_task) {
    throw Error{"a task or value has more than 10 million futures. Combine them in a tree of tasks."};
  }
  for (const Handle& handle : futures) check_own(handle.get());
}

std::vector<Cell*> Session::take_own(std::vector<Handle>& futures) const {
  std::vector<Cell*> cells;
  if (futures.empty()) return cells;
  check_own(futures);
  cells.reserve(futures.size());
  for (Handle& handle : futures) cells.push_back(handle.detach());
  return cells;
}

Call Session::make_call(const Function* function, Writer& arguments, TaskPolicyPtr policy,
                        const Choices* choices) const {
  if (choices != nullptr && choices->after.get() != nullptr) arguments.inputs.push_back(choices->after);
  check_own(arguments.futures);  // Before any reference is taken over.
  return {function, arguments.finish(), take_own(arguments.inputs), take_own(arguments.futures), std::move(policy)};
}

Cell* Session::submit(const Function* function, Writer& arguments, const Choices* choices) {
  yield_to_backlog();
  Call call = make_call(function, arguments, choices != nullptr ? choices->policy : nullptr, choices);
  const Lock lock{*this};
  Cell& cell = ledger_->submit(std::move(call));
  pace_submits();
  return &cell;
}

void Session::add_setup(const Function& function, Writer& arguments) {
  if (!arguments.futures.empty() || !arguments.inputs.empty()) {
    throw Error{
        "a setup cannot receive a future, since it must be able to run on any later worker. Pass the future's value."};
  }
  yield_to_backlog();
  const Lock lock{*this};
  ledger_->add_setup(function, arguments.finish());
}

void Session::pace_submits() {
  const Time now = Clock::now();
  if (now - last_sent_ < burst_interval && ledger_->unsent_submits() < max_unsent_submits) return;
  last_sent_ = now;
  ledger_->hurry();
}

void Session::yield_to_backlog() {
  if (connection_->backlog() > max_backlog_bytes) {
    wait_aside(never, [&] { return connection_->backlog() <= max_backlog_bytes; });
  }
}

template <class Condition>
bool Session::wait_aside(Time deadline, Condition condition) {
  const bool stepped_aside = step_aside();
  Lock lock{*this};
  const auto over = [&] { return condition() || ledger_->disconnected(); };
  if (deadline == never)
    changed_.wait(lock, over);
  else
    changed_.wait_until(lock, deadline, over);
  const bool met = condition();
  const FailurePtr failure = ledger_->disconnected();
  lock.unlock();
  if (stepped_aside) step_back();
  if (!met && failure) raise(*failure);
  return met;
}

std::unique_ptr<wire::Reply> Session::request(const wire::Request& request, Time deadline) {
  wire::Envelope envelope;
  *envelope.mutable_request() = request;
  Lock lock{*this};
  const auto slot = replies_.try_emplace(++last_request_).first;
  envelope.mutable_request()->set_number(slot->first);
  ledger_->hurry();  // The answer must reflect all that the program has done so far.
  lock.unlock();

  connection_->send(make_frame(envelope));
  wait_aside(deadline, [&] { return slot->second != nullptr; });
  lock.lock();
  return std::move(replies_.extract(slot).mapped());
}

void Session::release(Cell& cell) {
  if (!in_own_process()) return;
  std::shared_ptr<Session> last;
  const Lock lock{*this};
  ledger_->release(cell);
  if (closed_ && ledger_->cell_count() == 0) last = std::move(self_);
}

void Session::cancel(Cell& cell) {
  const Lock lock{*this};
  ledger_->cancel(cell);
}

void Session::fire(Cells cells) {
  for (std::size_t i = 0; i < cells.count; ++i) check_own(cells[i]);
  const Lock lock{*this};
  has_fired_ = true;
  for (std::size_t i = 0; i < cells.count; ++i) ledger_->fire(*cells[i]);
}

TaskId Session::name(Cell& cell) {
  const Lock lock{*this};
  return ledger_->name(cell);
}

void Session::sleep(Lock& lock, Wait& wait, Time deadline) {
  struct Thread final : Sleeper {
    void rouse() override { session->ring_later(bell); }
    Session* session = nullptr;
    std::shared_ptr<Bell> bell = std::make_shared<Bell>();
  } thread;
  thread.session = this;
  wait.sleeper = &thread;
  ledger_->hurry_requests();
  lock.unlock();
  thread.bell->wait(deadline);
  lock.lock();
  wait.sleeper = nullptr;
}

bool Session::await(Lock& lock, Cell& cell, bool needs_value, Time deadline) {
  if (deadline == never) run_here(lock, cell);
  while (!cell.settled(needs_value)) {
    if (needs_value) ledger_->demand(cell);
    Wait wait{cell, needs_value};
    sleep(lock, wait, deadline);
    if (deadline != never) break;
  }
  return cell.settled(needs_value);
}

bool Session::wait(Cell& cell, Time deadline) {
  Lock lock{*this};
  return await(lock, cell, false, deadline);
}

std::optional<Value> Session::take_value(Lock&, Cell& cell) {
  return cell.current() == Cell::State::cached ? Ledger::take_cached(cell) : cell.value;
}

Fetched Session::fetch(Cell& cell) {
  Lock lock{*this};
  while (true) {
    await(lock, cell, true, never);
    if (cell.current() == Cell::State::ready) return {cell.value, cell.futures()};
    if (cell.current() == Cell::State::failed) raise(*cell.extra->failure);
    if (std::optional<Value> value = take_value(lock, cell)) return {std::move(*value), cell.futures()};
  }
}

Fetched Session::input(Cell& cell) {
  Lock lock{*this};
  std::optional<Value> value = cell.has_value() ? take_value(lock, cell) : std::nullopt;
  if (!value) throw InputLost{};
  return {std::move(*value), cell.futures()};
}

void Session::prefetch(Cells cells) {
  Lock lock{*this};
  for (std::size_t i = 0; i < cells.count; ++i) {
    check_own(cells[i]);
    Cell& cell = *cells[i];
    run_here(lock, cell);
    if (cell.current() == Cell::State::failed) return;  // The gather ends here.
    ledger_->demand(cell);
  }
}

void Session::add_completions(Wait& wait, Cells cells) {
  wait.add(cells);
  if (wait.sleeper != nullptr) ledger_->hurry_requests();
  ledger_->catch_up();  // A task that was waiting may go on now.
}

Wait::Settled Session::next_completion(Wait& wait) {
  Lock lock{*this};
  while (!wait.satisfied()) sleep(lock, wait, never);
  return wait.take();
}

}  // namespace weft::detail
