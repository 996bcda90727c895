#include "client/session/ledger.hpp"

#include "common/base/check.hpp"

namespace weft::detail {

using State = Cell::State;

Ledger::~Ledger() {
  cells_.for_each([this](Cell& cell) { cell_slab_.destroy(cell); });
}

Cell& Ledger::new_cell() {
  Cell& cell = cell_slab_.make(*this);
  cell.references.store(1, std::memory_order_relaxed);
  ++cell_count_;
  return cell;
}

TaskId Ledger::next_id() {
  WEFT_CHECK(++last_sequence_ < std::uint64_t{1} << sequence_bits);
  return make_task_id(self_, last_sequence_);
}

void Ledger::give_id(Cell& cell) {
  cell.id = next_id();
  cell.held = true;
  cells_.insert(cell.id, &cell);
}

Cell& Ledger::submit_to_scheduler(Call&& call, TaskSpec spec) {
  // Naming its inputs may report other tasks, which must come first.
  spec.inputs = name_all(call.inputs);
  spec.futures = name_all(call.futures);
  Cell& cell = new_cell();
  give_id(cell);
  if (disconnected_) {
    set_failure(cell, disconnected_);
  } else {
    if (call.function != nullptr) announce(*call.function);
    spec.id = cell.id;
    spec.function = call.function != nullptr ? call.function->id : FunctionId::scatter;
    spec.arguments = std::move(call.arguments);
    spec.policy = std::move(call.policy);
    report_.submits.push_back(std::move(spec));
    stir();
  }
  release_all(call.inputs);
  release_all(call.futures);
  return cell;
}

void Ledger::add_setup(const Function& function, Value arguments) {
  if (disconnected_) raise(*disconnected_);
  announce(function);
  auto policy =
      std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.cpus = 0}, .setup = last_setup_, .is_setup = true});
  last_setup_ = next_id();
  report_.setups.push_back(
      {.id = last_setup_, .function = function.id, .arguments = std::move(arguments), .policy = std::move(policy)});
  hurry();
}

void Ledger::require_setup(Call& call, TaskId setup) {
  if (call.function != nullptr && !is_join(call.function->id))
    call.policy = setup_policy_.with_setup(std::move(call.policy), setup);
}

void Ledger::announce(const Function& function) {
  if (std::exchange(last_announced_, &function) != &function && announced_.insert(&function).second) {
    report_.functions.push_back({function.id, function.name});
  }
}

TaskIds Ledger::name_all(std::span<Cell* const> cells) {
  TaskIds ids;
  ids.reserve(cells.size());
  for (Cell* cell : cells) ids.push_back(cell->named() ? cell->id : name(*cell));
  return ids;
}

Cell& Ledger::refer_to(TaskId id) {
  if (Cell* known = cells_.find(id)) {
    retain(*known);
    return *known;
  }
  Cell& cell = new_cell();
  cell.id = id;
  cells_.insert(id, &cell);
  return cell;
}

void Ledger::hold(Cell& cell) {
  if (cell.held) return;
  cell.held = true;
  report_.holds.push_back(cell.id);
  stir();
}

std::vector<Cell*> Ledger::hold_all(const TaskIds& ids) {
  std::vector<Cell*> cells;
  cells.reserve(ids.size());
  for (const TaskId id : ids) hold(*cells.emplace_back(&refer_to(id)));
  return cells;
}

void Ledger::release_all(std::vector<Cell*>& cells) {
  if (cells.empty()) return;
  for (Cell* cell : std::exchange(cells, {})) release(*cell);
}

// One release can free a chain of any length, so the rest wait in a list instead of on the stack.
void Ledger::release(Cell& cell) {
  if (cell.references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (std::exchange(burying_, true)) return dying_.push_back(&cell);
  bury(cell);
  while (!dying_.empty()) {
    Cell& next = *dying_.back();
    dying_.pop_back();
    bury(next);
  }
  burying_ = false;
}

void Ledger::bury(Cell& cell) {
  if (cell.held && !disconnected_) {
    report_.releases.push_back(cell.id);
    stir();
  }
  cell.held = false;
  if (cell.job != nullptr) abandon(cell);
  if (cell.job != nullptr || cell.stored) return;
  if (cell.current() == State::resident) unshelve(cell);
  if (cell.extra) {
    release_all(cell.extra->futures);
    for (std::vector<Cell*>& earlier : cell.extra->earlier_futures) release_all(earlier);
  }
  if (cell.named()) cells_.erase(cell.id);
  --cell_count_;
  cell_slab_.destroy(cell);
}

void Ledger::unwatch(Watcher& watcher) {
  if (List<Watcher>::linked(watcher)) watcher.cell->watchers.erase(watcher);
}

void Ledger::publish(Cell& cell, State state) {
  if (cell.finish_order == 0) cell.finish_order = ++last_finish_;
  cell.state.store(state, std::memory_order_release);
  for (Watcher* next = cell.watchers.front(); next != nullptr;) {
    Watcher& watcher = *std::exchange(next, cell.watchers.after(*next));
    if (!cell.settled(watcher.needs_value)) continue;
    cell.watchers.erase(watcher);
    watcher.observer->notice(watcher);
  }
}

void Ledger::set_value(Cell& cell, Value value, std::vector<Cell*> futures, State state) {
  if (cell.settled(true)) return release_all(futures);
  cell.value = std::move(value);
  if (state == State::ready && cell.value.size() > light_value_limit) state = shelve(cell);
  if (cell.extra && cell.extra->futures == futures) {
    release_all(futures);
  } else if (cell.extra || !futures.empty()) {
    std::swap(cell.more().futures, futures);
    if (!futures.empty()) cell.extra->earlier_futures.push_back(std::move(futures));
  }
  publish(cell, state);
}

void Ledger::set_failure(Cell& cell, FailurePtr failure) {
  if (cell.settled(true)) return;
  cell.more().failure = std::move(failure);
  publish(cell, State::failed);
}

Value Ledger::take_cached(Cell& cell) {
  cell.demanded = false;
  cell.state.store(State::remote, std::memory_order_release);
  return std::exchange(cell.value, {});
}

void Ledger::forget_value(Cell& cell) {
  Cell::Extra& extra = cell.more();
  extra.size = std::exchange(cell.value, {}).size();
  extra.holder = self_;
  extra.address = nullptr;
  if (cell.fetch == Cell::Fetch::asked_scheduler) cell.fetch = Cell::Fetch::none;  // Its task was run here instead.
  cell.stored = false;
  cell.state.store(State::remote, std::memory_order_release);
}

void Ledger::cancel(Cell& cell) {
  if (cell.settled(false)) return;
  report_.cancels.push_back(
      {name(cell), make_failure(Failure::Kind::cancelled, {})});  // The scheduler finds the words.
  hurry();
}

void Ledger::fire(Cell& cell) {
  if (cell.current() != State::pending && cell.current() != State::failed) return;
  const TaskId id = name(cell);
  report_.fired.push_back(id);
  hurry();  // The program may be about to exit.
}

void Ledger::receive(Orders& orders) {
  for (Result& result : orders.results) apply(result);
}

void Ledger::apply(Result& result) {
  Cell* found = cells_.find(result.id);
  if (found == nullptr || found->settled(true)) return;
  Cell& cell = *found;
  if (result.kind == Result::Kind::stored) {
    Cell::Extra& extra = cell.more();
    extra.holder = result.holder;
    extra.address = std::move(result.address);
    extra.size = result.size;
    if (cell.fetch == Cell::Fetch::asked_scheduler) cell.fetch = Cell::Fetch::none;
    publish(cell, State::remote);
    if (cell.demanded) queue_fetch(cell);
    return;
  }
  if (cell.fetch == Cell::Fetch::asked_scheduler) cell.fetch = Cell::Fetch::none;
  if (result.kind == Result::Kind::failed) {
    set_failure(cell, std::move(result.failure));
  } else if (result.kind == Result::Kind::value) {
    const bool large = result.value.size() > small_value_limit || cell.current() == State::remote;
    const bool can_fetch_again = large && cell.current() == State::remote && !stores_values();
    set_value(cell, std::move(result.value), hold_all(result.futures), can_fetch_again ? State::cached : State::ready);
    if (large && stores_values()) store_copy(cell);
  }
  stop_keeping(cell);
}

void Ledger::store_copy(Cell& cell) {
  cell.stored = true;
  report_.copies.push_back(cell.id);
  stir();
}

void Ledger::stop_keeping(Cell& cell) {
  if (!cell.keeping) return;
  cell.keeping = false;
  release(cell);
}

void Ledger::disconnect(const FailurePtr& failure) {
  if (disconnected_) return;
  disconnected_ = failure;
  report_.clear();
  std::vector<Cell*> fetching{fetch_queue_.begin(), fetch_queue_.end()};
  fetching.insert(fetching.end(), prefetch_queue_.begin(), prefetch_queue_.end());
  cells_.for_each([&](Cell& cell) {
    set_failure(cell, failure);
    if (cell.fetch == Cell::Fetch::flying) fetching.push_back(&cell);
    cell.fetch = Cell::Fetch::none;
  });
  fetch_queue_.clear();
  prefetch_queue_.clear();
  fetch_orders_.clear();
  release_all(fetching);
}

void Ledger::hurry() { send_report_ = attention_ = true; }

void Ledger::hurry_requests() {
  if (!report_.submits.empty() || !report_.holds.empty()) hurry();
}

Time Ledger::tick(Time now) {
  if (!report_.empty()) hurry();
  ticking_ = std::exchange(stirred_, false);
  return ticking_ ? now + tick_interval : never;
}

Ledger::Commands Ledger::take_commands() {
  attention_ = false;
  return {std::exchange(send_report_, false), std::exchange(start_ticking_, false), std::exchange(fetch_orders_, {})};
}

}  // namespace weft::detail
