#include "tests/sim/caller.hpp"

#include <cstring>

#include "client/session/primitive_requests.hpp"
#include "common/base/hash.hpp"

namespace sim {

using namespace std::chrono_literals;

const Function& Job::function() {
  static const Function the_function{FunctionId{5}, "job"};
  return the_function;
}

Value Job::encoded() const {
  std::string bytes(seed % 6 == 0 ? 2 * small_value_limit : sizeof *this, '\0');
  std::memcpy(bytes.data(), this, sizeof *this);
  return {Bytes{bytes}};
}

Reference Caller::copy(FutureState& future) {
  FutureTable::retain(future);
  return {process_, future};
}

Routine<> Caller::compute(Duration time) {
  resume_after(time);
  co_await suspend();
}

void Caller::throw_if_stopped() const {
  if (FailurePtr reason = stop_reason()) throw Raised{std::move(reason)};
}

Reference Caller::submit(Job job, TaskPolicyPtr policy, const Futures& inside, const Futures& inputs) {
  job.program = program_index;
  for (const Futures* list : {&inside, &inputs}) {
    for (FutureState* future : *list) FutureTable::retain(*future);
  }
  FutureState& future =
      start({&Job::function(), job.encoded(), inputs, inside, std::move(policy), hash_pair(job.seed, job.number)});
  if (future.producer == nullptr && cluster.random.one_in(2)) process_.outbox_.flush();
  return {process_, future};
}

void Caller::cancel(FutureState& future) {
  program().cancels = true;
  stop(future);
}

Routine<> Caller::block(client::Wait& wait, Time deadline) {
  deadline == never ? stay_suspended() : resume_after(deadline - cluster.now());
  wait.wake = [this] { resume_after({}); };
  process_.outbox_.flush_requests();
  co_await suspend();
}

Routine<> Caller::await(FutureState& future, bool needs_value, Time deadline) {
  if (deadline == never && future.producer != nullptr) co_await run_inline(future);
  while (!future.settled(needs_value)) {
    if (needs_value) futures().demand(future);
    client::Wait wait{future, needs_value};
    co_await park(wait, deadline);
    if (deadline != never) break;
  }
}

Routine<std::optional<Value>> Caller::load(FutureState& future) {
  if (future.status() == FutureState::Status::cached) co_return FutureTable::take_cached(future);
  co_return future.value;
}

Routine<Datum> Caller::get(FutureState& future) {
  std::optional<Value> value;
  while (!value) {
    co_await await(future, true, never);
    if (future.failed()) {
      oracle.check_failure(program(), *future.extra->failure, cluster.data_may_be_lost());
      throw Raised{future.extra->failure};
    }
    value = co_await load(future);
  }
  Datum datum{std::move(*value)};
  for (FutureState* inside : future.futures()) datum.futures.push_back(copy(*inside));
  co_return datum;
}

Routine<FailurePtr> Caller::failure_of(FutureState& future) {
  try {
    co_await get(future);
  } catch (const Raised& raised) {
    co_return raised.failure;
  }
  co_return nullptr;
}

/// One operation on a primitive. Whatever ends it before the caller has taken the answer also undoes it.
class Caller::Exchange {
 public:
  Exchange(Caller& caller, PrimitiveRequest& request, const Futures& inside)
      : caller_{caller}, request_{request}, inside_{inside} {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() {
    if (answer.get() == nullptr || !caller_.process_.alive) return;
    note("a wait for a primitive is stopped");
    client::undo_request(caller_.futures(), *answer.take());
    caller_.process_.outbox_.flush();
  }

  Routine<> send(bool may_wait, Time deadline) {
    answer.reset();
    for (FutureState* future : inside_) FutureTable::retain(*future);
    request_.may_wait = may_wait;
    answer = {caller_.process_, client::submit_request(caller_.futures(), caller_.owner(), request_, inside_)};
    caller_.process_.outbox_.flush();
    if (may_wait) co_await caller_.await(*answer, false, deadline);
    const bool has_timed_out = may_wait && !answer->settled(false);
    if (has_timed_out) caller_.futures().cancel(*answer);
    while (!answer->settled(false)) {
      client::Wait wait{*answer, false};
      co_await caller_.block(wait, never);
    }
    if (has_timed_out) note(is_refused() ? "a wait for a primitive times out" : "an answer crosses with a timeout");
  }

  [[nodiscard]] bool is_refused() const { return client::was_refused(*answer); }

  Reference answer;

 private:
  Caller& caller_;
  PrimitiveRequest& request_;
  const Futures& inside_;
};

Routine<std::optional<Datum>> Caller::request(PrimitiveRequest request, Futures inside, Duration patience) {
  const bool acquires = request.operation == PrimitiveOperation::acquire;
  const bool takes_item = request.kind == PrimitiveKind::queue && request.operation == PrimitiveOperation::get;
  if (acquires || takes_item) throw_if_stopped();
  const Time deadline = patience == endless ? never : cluster.now() + patience;
  const bool may_wait = patience != Duration{};

  Exchange exchange{*this, request, inside};
  const bool asks_first = owner() != TaskId::none || !may_wait;
  if (asks_first) co_await exchange.send(false, never);
  if (may_wait && (!asks_first || exchange.is_refused())) co_await exchange.send(true, deadline);
  std::optional<Datum> datum;
  if (!exchange.is_refused()) datum = co_await get(*exchange.answer);
  if (datum && acquires) {
    oracle.primitives.on_acquired(request.name, std::max<std::uint64_t>(request.limit, 1), exchange.answer->id,
                                  datum->number());
    note("a hold is granted after a wait", asks_first && request.may_wait);
    process_.held_locks_.add({owner(), request.kind, request.name}, *exchange.answer.take());
  }
  exchange.answer.reset();
  if (takes_item && owner() == TaskId::none) process_.outbox_.flush();
  co_return datum;
}

void Caller::end_hold(const std::string& name, FutureState& hold) {
  oracle.primitives.on_released(name, hold.id);
  client::undo_request(futures(), hold);
  process_.outbox_.flush();
}

void Caller::unlock(PrimitiveKind kind, const std::string& name) {
  end_hold(name, *process_.held_locks_.take({owner(), kind, name}));
}

void Caller::release_holds(TaskId task) {
  for (const auto& [key, hold] : process_.held_locks_.take_all(task)) {
    end_hold(key.name, *hold);
    note("a hold ends with its task");
  }
}

}  // namespace sim
