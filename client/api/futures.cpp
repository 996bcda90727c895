// What futures call. Whatever a finished cell can answer by itself takes no lock.

#include <wire.pb.h>

#include <weft/error.hpp>

#include "client/api/callbacks.hpp"
#include "client/session/session.hpp"

namespace weft::detail {
namespace {

Session& session_of(Cell* cell) {
  if (cell == nullptr) throw Error{"this future is empty. Assign it the result of submit before you use it."};
  return *cell->ledger->session;
}

}  // namespace

void retain(Cell* cell) noexcept { Ledger::retain(*cell); }

// The last reference is dropped under the lock, or the network thread could find the cell by its id as it dies.
void release(Cell* cell) noexcept {
  std::uint32_t count = cell->references.load(std::memory_order_relaxed);
  while (count > 1) {
    if (cell->references.compare_exchange_weak(count, count - 1, std::memory_order_acq_rel)) return;
  }
  cell->ledger->session->release(*cell);
}

Fetched fetch(Cell* cell) {
  Session& session = session_of(cell);
  return cell->current() == Cell::State::ready ? input_value(cell) : session.fetch(*cell);
}

Fetched input_value(Cell* cell) {
  if (cell->current() != Cell::State::ready) return cell->ledger->session->input(*cell);
  return {cell->value, cell->futures()};
}

void prefetch(Cells cells) {
  if (cells.count != 0) session_of(cells[0]).prefetch(cells);
}

bool is_done(Cell* cell) {
  Session& session = session_of(cell);
  if (!cell->settled(false)) session.note_poll(*cell);
  return cell->settled(false);
}

bool has_failed(Cell* cell) { return is_done(cell) && cell->current() == Cell::State::failed; }

void wait(Cell* cell) {
  Session& session = session_of(cell);
  if (!cell->settled(false)) session.wait(*cell, never);
}

bool wait_for(Cell* cell, double seconds) {
  Session& session = session_of(cell);
  return cell->settled(false) || session.wait(*cell, Clock::now() + from_seconds(seconds));
}

void cancel(Cell* cell) { session_of(cell).cancel(*cell); }

void replicate(Cell* cell, int copies) {
  if (copies < 1) throw Error{"replicate needs at least 1 copy."};
  wait(cell);
  Session& session = session_of(cell);
  wire::Request request;
  request.mutable_replicate()->set_id(number(session.name(*cell)));
  request.mutable_replicate()->set_copies(static_cast<std::uint32_t>(copies));
  (void)session.request(request);
  if (cell->current() == Cell::State::failed) raise(*cell->extra->failure);
}

void fire_and_forget(Cells cells) {
  if (cells.count != 0) session_of(cells[0]).fire(cells);
}

void call_when_done(Cell* cell, Callback* callback) {
  std::unique_ptr<Callback> owned{callback};
  add_callback(session_of(cell), *cell, std::move(owned));
}

Client client_of(Cells cells) {
  return cells.count == 0 ? Session::latest_client() : session_of(cells[0]).borrowed_client();
}

// It holds a reference to each cell in its wait.
struct Completions::State {
  std::once_flag joined;
  std::atomic<Session*> session = nullptr;  // That of the first future.
  std::shared_ptr<Session> owner;           // A client's session would otherwise end with its last future.
  std::atomic<std::size_t> left = 0;
  Wait wait;
};

Completions::Completions(Cells cells) : state_{nullptr} {
  auto state = std::make_unique<State>();
  state_ = state.get();
  add(cells);
  state_ = state.release();
}

Completions::~Completions() {
  if (state_ == nullptr) return;
  if (Session* session = state_->session) {
    if (!session->in_own_process()) return;
    Session::Lock lock{*session};
    const std::vector<Cell*> cells = state_->wait.take_all();
    lock.unlock();
    for (Cell* cell : cells) release(cell);
  }
  delete state_;
}

void Completions::add(Cells cells) {
  if (cells.count == 0) return;
  Session& first = session_of(cells[0]);
  std::call_once(state_->joined, [&] {
    state_->owner = first.shared();
    state_->session = &first;
  });
  Session& session = *state_->session;
  for (std::size_t i = 0; i < cells.count; ++i) session.check_own(cells[i]);
  const Session::Lock lock{session};
  for (std::size_t i = 0; i < cells.count; ++i) retain(cells[i]);
  state_->left += cells.count;
  session.add_completions(state_->wait, cells);
}

bool Completions::empty() const { return state_ == nullptr || state_->left == 0; }

std::size_t Completions::next(Handle* cell) {
  if (empty()) throw Error{"as_completed has no future left to give. Compare its iterator with end() first."};
  const Wait::Settled settled = state_->session.load()->next_completion(state_->wait);
  --state_->left;
  Handle reference{settled.cell};
  if (cell != nullptr) *cell = std::move(reference);
  return settled.position;
}

}  // namespace weft::detail
