// The part of the Ledger that brings large values from the workers that have them.

#include "client/session/ledger.hpp"

namespace weft::detail {
namespace {

constexpr std::uint64_t max_flying_bytes = std::uint64_t{256} << 20;
constexpr std::size_t max_flying = 4096;

}  // namespace

void Ledger::demand(Cell& cell, bool ahead) {
  if (cell.settled(true)) return;
  cell.demanded = true;
  if (!ahead && !cell.urgent) {
    cell.urgent = true;
    if (cell.fetch == Cell::Fetch::queued) cell.fetch = Cell::Fetch::none;  // It moves to the other queue.
  }
  if (cell.current() == Cell::State::remote) queue_fetch(cell);
}

void Ledger::queue_fetch(Cell& cell) {
  if (cell.fetch != Cell::Fetch::none) return;
  if (!cell.extra->address) return report_miss(cell);
  cell.fetch = Cell::Fetch::queued;
  retain(cell);
  (cell.urgent ? fetch_queue_ : prefetch_queue_).push_back(&cell);
  launch_fetches();
}

void Ledger::launch_fetches() {
  if (launch_from(fetch_queue_)) (void)launch_from(prefetch_queue_);
}

// True if it has emptied the queue.
bool Ledger::launch_from(std::deque<Cell*>& queue) {
  while (!queue.empty() && flying_bytes_ < max_flying_bytes && flying_count_ < max_flying) {
    Cell& cell = *queue.front();
    Cell::Extra& extra = *cell.extra;
    const bool its_turn = cell.fetch == Cell::Fetch::queued;
    const bool wanted = its_turn && !cell.settled(true) && cell.references.load(std::memory_order_relaxed) > 1;
    if (wanted && extra.address && !may_fetch(extra.size, flying_bytes_, !cell.urgent)) break;
    queue.pop_front();
    if (!wanted || !extra.address) {
      if (its_turn) cell.fetch = Cell::Fetch::none;
      if (wanted) report_miss(cell);
      release(cell);
      continue;
    }
    cell.fetch = Cell::Fetch::flying;
    extra.fetching_from = extra.holder;
    flying_bytes_ += extra.fetching_size = extra.size;
    ++flying_count_;
    fetch_orders_.push_back({cell.id, extra.address});
    attention_ = true;
  }
  return queue.empty();
}

void Ledger::delivered(Result& result) {
  Cell* cell = cells_.find(result.id);
  if (cell == nullptr || cell->fetch != Cell::Fetch::flying) return;
  if (result.kind == Result::Kind::value) apply(result);
  land(*cell);
}

void Ledger::fetch_failed(TaskId id) {
  Cell* cell = cells_.find(id);
  if (cell != nullptr && cell->fetch == Cell::Fetch::flying) land(*cell);
}

void Ledger::land(Cell& cell) {
  cell.fetch = Cell::Fetch::none;
  flying_bytes_ -= cell.extra->fetching_size;
  --flying_count_;
  if (!cell.settled(true) && cell.demanded) {
    if (cell.extra->holder == cell.extra->fetching_from)
      report_miss(cell);
    else
      queue_fetch(cell);  // News of another copy came in the meantime.
  }
  release(cell);
  stir();
  catch_up();  // First, since what has become ready tells whether more should be fetched.
  launch_fetches();
}

// The scheduler relays the value, names another holder, or has it computed again. Only holders hear of the last.
void Ledger::report_miss(Cell& cell) {
  cell.fetch = Cell::Fetch::asked_scheduler;
  report_.misses.push_back({cell.id, cell.extra->holder, !cell.held});
  cell.held = true;
  hurry();
}

}  // namespace weft::detail
