#include "tests/sim/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "common/base/hash.hpp"
#include "common/os/process.hpp"
#include "tests/sim/client.hpp"
#include "tests/sim/sharing_client.hpp"
#include "tests/sim/trace.hpp"
#include "tests/sim/worker.hpp"

namespace sim {

using namespace std::chrono_literals;

namespace {

// A task that makes no progress through three drains fails.
constexpr std::size_t max_drains = 2;

template <class Describe>
void trace(Time now, PeerId peer, const char* verb, Describe describe) {
  static const bool wanted = environment_variable("WEFT_SIM_TRACE").has_value();
  if (wanted) fmt::print("{:.6f} {} {}{}\n", to_seconds(now.time_since_epoch()), number(peer), verb, describe());
}

}  // namespace

Cluster::Cluster(std::uint64_t scenario, bool with_faults, Store& store)
    : random{hash_pair(scenario, with_faults)},
      features{with_faults && random.one_in(3),
               with_faults && random.one_in(4),
               random.one_in(4),
               random.one_in(2),
               random.one_in(3),
               random.one_in(2),
               random.one_in(2),
               random.one_in(3),
               random.one_in(4)},
      usual_latency_{random.one_in(3) ? 3ms : 100us},
      small_lineage_budget_{random.one_in(5)},
      scheduler_{{.lineage_budget = small_lineage_budget_ ? 1500U : 1U << 30,
                  .payload_budget = random.one_in(2) ? 3000U : 1U << 30,
                  .result_budget = random.one_in(4) ? 2000U : 1U << 30,
                  .large_value_bytes = random.one_in(2) ? 100U : 1U << 30,
                  .steps_per_pass = random.one_in(3) ? 1 + random.below(8) : 8192,
                  .checkpointing = features.checkpoint,
                  .min_tasks_to_compact = random.one_in(2) ? 0U : 1U << 30}},
      store_{store} {
  ++store.runs;
  store.faulty = with_faults;
  disk_.faulty = with_faults && random.one_in(8);
  const std::size_t count = (features.needs ? 2 : 1) + random.below(random.one_in(8) ? 6 : 3);
  for (std::size_t i = 0; i < count; ++i) {
    ResourceSet capacity{.cpus = static_cast<std::uint32_t>((i == 0 && features.needs ? 2 : 1) + random.below(2))};
    if (i < 2 || random.one_in(2)) capacity.resources = {{"inner", inner_amount}, {"outer", 1}};
    capacity.gpus = i < 2 ? 1 : 0;
    capacity.gpu_memory = capacity.gpus * gpu_bytes;
    capacity.memory = 8 * small_value_limit;
    profiles_.push_back(
        {.name = fmt::format("w{}", i), .host = fmt::format("host{}", i == 2 ? 0 : i), .capacity = capacity});
  }
  workers_.resize(count);
  for (std::size_t i = 0; i < count; ++i)
    after(random.up_to(random.one_in(4) ? 5ms : 0ms), [this, i] { start_worker(i); });
  start_client(client_);
  after(250ms, [this] { tick(); });
  for (std::size_t left = features.scatters ? 4 : 0; left > 0; --left)
    after(random.up_to(60ms),
          [this] { on_scheduler([&] { (void)scheduler_.replicate(client_->random_unread(), 2 + random.below(2)); }); });
  if (!with_faults) return;
  if (random.one_in(4)) start_client(client_to_kill_);
  for (std::size_t faults = 1 + random.below(6); faults > 0; --faults)
    after(random.up_to(random.one_in(2) ? 10ms : 80ms), [this] { plan_fault(); });
}

Cluster::~Cluster() = default;

void Cluster::after(Duration delay, std::function<void()> event) {
  events_.emplace(now_ + std::max(delay, Duration{}), std::move(event));
}

Cluster::PlanTotals& Cluster::plan_totals() {
  static PlanTotals totals;
  return totals;
}

Duration Cluster::latency() { return 10us + random.up_to(random.one_in(30) ? 20 * usual_latency_ : usual_latency_); }

void Cluster::start_worker(std::size_t index) {
  scheduler::WorkerProfile profile = profiles_[index];
  profile.address = std::make_shared<const std::string>(fmt::format("{}:{}", index, deaths_));
  profiles_[index].address = profile.address;
  const PeerId peer = scheduler_.add_worker(profile, now_);
  CoreSettings settings{profile.name, profile.capacity.cpus};
  if (random.one_in(2)) settings.max_parked = 1 + random.below(3);
  if (features.few_threads) settings.max_waiting = 1 + random.below(3);
  if (random.one_in(4)) scheduler_.set_deadline(peer, now_ + random.up_to(3s));
  processes_[peer] = workers_[index] = std::make_shared<Worker>(*this, peer, index, settings);
  on_scheduler([] {});
}

void Cluster::start_client(std::shared_ptr<Client>& place) {
  const PeerId peer = scheduler_.add_client();
  processes_[peer] = place = std::make_shared<Client>(*this, peer);
  place->after({}, [client = place.get()] { client->submit_next(); });
}

void Cluster::add_shared_state() {
  const bool with_faults = store_.faulty;
  for (std::size_t left = with_faults && random.one_in(3) ? 2 : 1; left > 0; --left) {
    const PeerId peer = scheduler_.add_client();
    processes_[peer] = sharing_clients_.emplace_back(std::make_shared<SharingClient>(*this, peer));
    sharing_clients_.back()->start_programs();
  }
  if (!with_faults) return;
  if (sharing_clients_.size() > 1) after(random.up_to(40ms), [this] { kill_client(sharing_clients_.back()); });
  after(random.up_to(40ms), [this] {
    if (const Worker* worker = random_worker(); worker != nullptr && ++drains_ <= max_drains) drain(*worker);
  });
}

// Past its budget, lineage is dropped before the copy exists. So is a gang's, for a result that holds a future.
bool Cluster::data_may_be_lost() const {
  const bool lacks_lineage =
      small_lineage_budget_ || disk_.failed_writes > 0 || (features.needs && features.root_gangs);
  return deaths_ + store_.failed_loads > 0 && lacks_lineage;
}

Worker* Cluster::random_worker() { return workers_[random.below(workers_.size())].get(); }

Worker* Cluster::worker_at(const std::string& address) {
  for (const std::shared_ptr<Worker>& worker : workers_) {
    if (worker && worker->reachable && *profiles_[worker->index].address == address) return worker.get();
  }
  return nullptr;
}

void Cluster::plan_fault() {
  Worker* worker = random_worker();
  const std::size_t kind = random.below(8);
  if (kind == 0) return client_->after({}, [this] { client_->cancel_one(); });
  if (kind == 1 && client_to_kill_) return kill_client(std::exchange(client_to_kill_, nullptr));
  if (worker == nullptr) return;
  if (kind == 2) {
    worker->reachable = false;
  } else if (kind == 3) {
    worker->freeze(random.up_to(random.one_in(4) ? 2s : 30ms));
  } else if (kind == 4) {
    worker->freeze(2s);  // The worker is killed before it thaws.
    kill_later(*worker, random.up_to(1s));
  } else if (kind == 5 && ++drains_ <= max_drains) {
    drain(*worker);
  } else {
    kill(*worker, {WorkerExit::Cause::killed, "was killed", "", worker->suspects()});
  }
}

void Cluster::kill_client(const std::shared_ptr<Process>& client) {
  client->alive = false;
  oracle.on_process_gone(client->id);
  after(client->uplink_free_at - now_,
        [this, client] { on_scheduler([&] { scheduler_.remove_peer(client->id, {}, now_); }); });
}

void Cluster::kill_later(const Worker& worker, Duration delay) {
  after(delay, [this, victim = workers_[worker.index]] {
    if (victim->alive) kill(*victim, {});
  });
}

void Cluster::drain(const Worker& worker) {
  oracle.actors.on_draining(worker.id);
  on_scheduler([&] { scheduler_.drain(worker.id); });
  kill_later(worker, random.one_in(2) ? random.up_to(30ms) : 3s);
}

void Cluster::dismiss(Worker& worker) {
  oracle.actors.check_dispensable(worker.id);
  kill(worker, {});
}

// What the worker has sent still arrives. Then its connection closes, and later the scheduler learns how it exited.
void Cluster::kill(Worker& worker, const WorkerExit& worker_exit) {
  trace(now_, worker.id, "dies ", [&] { return worker_exit.how; });
  ++deaths_;
  oracle.on_process_gone(worker.id);
  plan_totals().lost += std::erase_if(planned_, [&](const auto& entry) { return entry.second == worker.id; });
  worker.alive = false;
  workers_[worker.index] = nullptr;
  const Duration closed = std::max(worker.uplink_free_at - now_, Duration{}) + latency();
  after(closed, [this, id = worker.id] { on_scheduler([&] { scheduler_.suspend(id); }); });
  after(closed + latency(), [this, id = worker.id, index = worker.index, worker_exit] {
    on_scheduler([&] { scheduler_.remove_peer(id, worker_exit, now_); });
    processes_.erase(id);
    after(random.up_to(20ms), [this, index] { start_worker(index); });
  });
}

void Cluster::parse(const FrameParts& frame) {
  FrameReader reader;
  reader.limits = authenticated_limits;
  for (const Bytes& part : frame) {
    for (std::string_view rest = part.view(); !rest.empty();) {
      const std::span<char> space = reader.space();
      const std::size_t count = rest.copy(space.data(), space.size());
      reader.filled(count);
      rest.remove_prefix(count);
      if (std::optional<Frame> whole = reader.next()) decoder_.parse(std::move(*whole));
    }
  }
}

Orders& Cluster::decode_orders(const FrameParts& frame) {
  parse(frame);
  return decoder_.orders();
}

void Cluster::send_report(Process& sender, const Report& report) {
  has_missed_value_ |= !report.misses.empty();
  saturations_ += report.load && report.load->saturated;
  for (const Result& result : report.results) planned_.erase(result.id);
  for (const TaskId id : report.returns) plan_totals().returned += planned_.erase(id);
  sender.uplink_free_at = std::max(sender.uplink_free_at, now_ + latency());
  after(sender.uplink_free_at - now_, [this, id = sender.id, frame = encoder_.report(report)] {
    parse(frame);
    Report& arrived = decoder_.report();
    trace(now_, id, "reports", [&] { return describe(arrived); });
    oracle.primitives.on_report_arrived(arrived);
    on_scheduler([&] { scheduler_.receive(id, arrived, now_); });
  });
}

// Sometimes several events share a pass, as when the real scheduler is busy.
void Cluster::on_scheduler(const std::function<void()>& event) {
  event();
  if (!std::exchange(pass_due_, true)) after(random.one_in(4) ? random.up_to(500us) : Duration{}, [this] { pass(); });
}

void Cluster::pass() {
  pass_due_ = false;
  scheduler_.schedule(now_);
  scheduler_.check_invariants();
  for (const std::string& warning : scheduler_.take_warnings()) oracle.primitives.on_warning(warning);
  for (const PeerId peer : scheduler_.take_recipients()) {
    while (Orders* orders = scheduler_.next_orders(peer)) {
      trace(now_, peer, "is told", [&] { return describe(*orders); });
      disk_.read(*orders);
      oracle.primitives.on_orders_sent(*orders);
      borrowers_ +=
          static_cast<std::size_t>(std::ranges::count(orders->assigns, TaskSpec::Place::borrowing, &TaskSpec::place));
      for (const TaskSpec& spec : orders->assigns) {
        if (spec.place == TaskSpec::Place::planned) plan_totals().planned += planned_.emplace(spec.id, peer).second;
      }
      processes_.at(peer)->receive(encoder_.orders(*orders));
      orders->clear();
    }
  }
  store_.take(scheduler_.take_checkpoint_requests(), *this, scheduler_);
  disk_.write(scheduler_.take_payloads_to_write(), *this, scheduler_);
  if (scheduler_.wants_pass()) on_scheduler([] {});
  for (const std::shared_ptr<Worker>& worker : std::vector{workers_}) {
    if (!worker || !scheduler_.drained(worker->id)) continue;
    dismiss(*worker);
  }
}

void Cluster::tick() {
  on_scheduler([&] { scheduler_.tick(now_); });
  after(250ms, [this] { tick(); });
}

void Cluster::run_until(const char* goal, const std::function<bool()>& reached) {
  const Time deadline = now_ + 9min;  // Tasks that no worker can run fail later than this, which would hide a hang.
  for (std::size_t steps = 0; !reached(); ++steps) {
    if (now_ > deadline || steps > 5'000'000) {
      const scheduler::TaskCounts counts = scheduler_.counts();
      std::string reasons;
      for (const scheduler::WaitGroup& group : scheduler_.explain())
        reasons += fmt::format("\n{}: {} ({})", group.count, group.reason, group.needs);
      throw std::runtime_error{
          fmt::format("it hangs before {}, with {} waiting, {} running, {} seceded and {} held, after {} deaths{}",
                      goal, counts.waiting, counts.running, counts.seceded, counts.held, deaths_, reasons)};
    }
    const auto next = events_.extract(events_.begin());
    now_ = next.key();
    next.mapped()();
  }
}

void Cluster::run() {
  const auto has_ended = [](const std::shared_ptr<SharingClient>& client) {
    return !client->alive || client->is_idle();
  };
  const auto have_programs_ended = [&] { return std::ranges::all_of(sharing_clients_, has_ended); };
  run_until("the answers", [&] { return client_->satisfied() && have_programs_ended(); });
  if (!sharing_clients_.empty()) sharing_clients_.front()->start_cleanup();
  run_until("the queues are empty", have_programs_ended);
  run_until("everything is forgotten", [&] {
    const auto remembers = [](const auto& entry) { return entry.second->alive && entry.second->futures().size() > 0; };
    return !scheduler_.has_pending_tasks() && !scheduler_.is_saving() && scheduler_.counts().held == 0 &&
           std::none_of(processes_.begin(), processes_.end(), remembers);
  });
  oracle.actors.check_end();
  oracle.primitives.check_end();
  // Faults lose counts, a missed value may be computed again, and a result that is reused is not counted.
  if (store_.faulty || has_missed_value_ || features.checkpoint) return;
  run_until("each call is counted once", [&] {
    const auto record = scheduler_.functions().find(function_id);
    if (record == scheduler_.functions().end()) return calls_ == 0;
    return record->second.finished + record->second.failed + record->second.cancelled == calls_;
  });
}

}  // namespace sim
