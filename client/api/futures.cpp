// The functions behind weft::Future. A call that a finished future can answer by itself takes no lock.

#include <wire.pb.h>

#include <weft/error.hpp>

#include "client/session/callbacks.hpp"
#include "client/session/session.hpp"
#include "common/base/happens_before.hpp"

namespace weft::detail {
namespace {

Session& session_of(FutureState* future) {
  if (future == nullptr) throw Error{"this future is empty. Assign it the result of submit before you use it."};
  return *future->session;
}

// Reads the status without the lock.
bool has_ended(const FutureState& future) {
  if (!future.settled(false)) return false;
  tsan::acquire(&future.atomic_status);
  return true;
}

}  // namespace

void retain(FutureState* future) noexcept { client::FutureTable::retain(*future); }

// The last reference is dropped under the lock, or the network thread could find the future by its id while it
// is being destroyed.
void release(FutureState* future) noexcept {
  std::uint32_t count = future->references.load(std::memory_order_relaxed);
  while (count > 1) {
    tsan::release(&future->references);
    if (future->references.compare_exchange_weak(count, count - 1, std::memory_order_acq_rel)) return;
  }
  future->session->release(*future);
}

Fetched fetch(FutureState* future) {
  Session& session = session_of(future);
  return future->status() == FutureState::Status::ready ? input_value(future) : session.fetch(*future);
}

Fetched input_value(FutureState* future) {
  if (future->status() != FutureState::Status::ready) return future->session->input(*future);
  tsan::acquire(&future->atomic_status);
  return {future->value, future->futures()};
}

void prefetch(FutureList futures) {
  if (futures.count != 0) session_of(futures[0]).prefetch(futures);
}

bool is_done(FutureState* future) {
  Session& session = session_of(future);
  if (!future->settled(false)) session.on_poll(*future);
  return has_ended(*future);
}

bool has_failed(FutureState* future) { return is_done(future) && future->failed(); }

void wait(FutureState* future) {
  Session& session = session_of(future);
  if (!has_ended(*future)) session.wait(*future, never);
}

bool wait_for(FutureState* future, double seconds) {
  Session& session = session_of(future);
  return has_ended(*future) || session.wait(*future, Clock::now() + from_seconds(seconds));
}

void cancel(FutureState* future) { session_of(future).cancel(*future); }

void replicate(FutureState* future, int copies) {
  if (copies < 1) throw Error{"replicate needs at least 1 copy."};
  wait(future);
  Session& session = session_of(future);
  wire::Request request;
  request.mutable_replicate()->set_id(number(session.ensure_id(*future)));
  request.mutable_replicate()->set_copies(static_cast<std::uint32_t>(copies));
  (void)session.request(request);
  if (future->failed()) raise(*future->extra->failure);
}

void fire_and_forget(FutureList futures) {
  if (futures.count != 0) session_of(futures[0]).detach(futures);
}

void call_when_done(FutureState* future, Callback* callback) {
  std::unique_ptr<Callback> owned{callback};
  Session& session = session_of(future);
  client::start_callback_thread();
  const Session::Lock lock{session};
  client::add_callback(*future, std::move(owned));
}

Client client_of(FutureList futures) {
  return futures.count == 0 ? Session::latest_client() : session_of(futures[0]).non_owning_client();
}

/// Owns a reference to each future in `wait`.
struct Completions::State {
  std::once_flag joined;
  std::atomic<Session*> session = nullptr;  // The session of the first future that was added.
  std::shared_ptr<Session> owner;           // A client's session would otherwise end with its last future.
  std::atomic<std::size_t> left = 0;        // The number of futures that have not been taken.
  client::Wait wait;
};

Completions::Completions(FutureList futures) : state_{nullptr} {
  auto state = std::make_unique<State>();
  state_ = state.get();
  add(futures);
  state_ = state.release();
}

Completions::~Completions() {
  if (state_ == nullptr) return;
  if (Session* session = state_->session) {
    if (!session->in_own_process()) return;
    Session::Lock lock{*session};
    const std::vector<FutureState*> futures = state_->wait.take_all();
    lock.unlock();
    for (FutureState* future : futures) release(future);
  }
  delete state_;
}

void Completions::add(FutureList futures) {
  if (futures.count == 0) return;
  Session& first = session_of(futures[0]);
  std::call_once(state_->joined, [&] {
    state_->owner = first.shared();
    state_->session = &first;
  });
  Session& session = *state_->session;
  for (std::size_t i = 0; i < futures.count; ++i) session.check_own(futures[i]);
  const Session::Lock lock{session};
  for (std::size_t i = 0; i < futures.count; ++i) retain(futures[i]);
  state_->left += futures.count;
  session.add_completions(state_->wait, futures);
}

bool Completions::empty() const { return state_ == nullptr || state_->left == 0; }

std::size_t Completions::next(Handle* future) {
  if (empty()) throw Error{"as_completed has no future left to give. Compare its iterator with end() first."};
  const client::Wait::Settled settled = state_->session.load()->next_completion(state_->wait);
  --state_->left;
  Handle reference{settled.future};
  if (future != nullptr) *future = std::move(reference);
  return settled.position;
}

}  // namespace weft::detail
