// The functions behind Lock, Semaphore, Event, Queue and Variable.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include <weft/error.hpp>
#include <weft/primitives.hpp>

#include "client/session/polling_meter.hpp"
#include "client/session/primitive_requests.hpp"
#include "client/session/session.hpp"
#include "common/base/random.hpp"
#include "common/base/units.hpp"

namespace weft::detail {
namespace {

using Operation = PrimitiveOperation;

/// One operation of the calling thread. It is used under the session's lock. Whatever ends it before the caller has the
/// answer also undoes it, so that no hold or item is left with a caller who does not know of it.
class Exchange {
 public:
  Exchange(Session& session, Session::Lock& lock, TaskId owner) : session_{session}, lock_{lock}, owner_{owner} {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() {
    if (answer_ == nullptr) return;
    if (!lock_.owns_lock()) lock_.lock();
    client::undo_request(session_.futures(), *answer_);
    session_.outbox().flush();
  }

  /// Returns whether the operation has been carried out. A task keeps its slots unless the operation has to wait, since
  /// it might not get them back for long. So it first asks without waiting.
  bool run(PrimitiveRequest& request, std::span<const Handle> futures, Time deadline, bool may_wait) {
    if (owner_ != TaskId::none || !may_wait) {
      if (send(request, futures, false, never) || !may_wait) return !client::was_refused(*answer_);
      session_.futures().release(take());
    }
    return send(request, futures, true, deadline);
  }

  [[nodiscard]] FutureState& answer() const { return *answer_; }
  /// Gives the caller the reference to the answer, which then stands.
  [[nodiscard]] FutureState& take() { return *std::exchange(answer_, nullptr); }

 private:
  bool send(PrimitiveRequest& request, std::span<const Handle> futures, bool may_wait, Time deadline) {
    std::vector<FutureState*> references;
    for (const Handle& future : futures) client::FutureTable::retain(*references.emplace_back(future.get()));
    request.may_wait = may_wait;
    answer_ = &client::submit_request(session_.futures(), owner_, request, std::move(references));
    session_.outbox().flush();
    // Only the scheduler knows whether the answer or the deadline came first.
    if (may_wait && !session_.await(lock_, *answer_, false, deadline)) session_.futures().cancel(*answer_);
    session_.await_keeping_slots(lock_, *answer_);
    return !client::was_refused(*answer_);
  }

  Session& session_;
  Session::Lock& lock_;
  TaskId owner_;
  FutureState* answer_ = nullptr;
};

/// `std::lock` takes one lock, tries the next, and if that fails unlocks and waits for the other. An unlock hands the
/// lock straight to the first waiter, so three tasks can do that in step for ever. A holder whose tries keep failing
/// therefore waits for a short, random time.
class TryLockBackoff {
 public:
  static TryLockBackoff& of_this_thread() {
    thread_local TryLockBackoff backoff;
    return backoff;
  }

  /// For how long the next try may wait.
  [[nodiscard]] double seconds() const {
    if (failures_ < patience) return 0;
    return 1e-6 * static_cast<double>(random_word() % (1000 * (failures_ - patience + 1)));
  }
  void on_outcome(bool has_succeeded) { failures_ = has_succeeded ? 0 : std::min(failures_ + 1, patience + 50); }

 private:
  static constexpr std::uint64_t patience = 3;

  std::uint64_t failures_ = 0;
};

void check_value(const Session& session, const PrimitiveValue* value, PrimitiveKind kind, const std::string& name) {
  if (value == nullptr) return;
  for (const Handle& future : value->futures) session.check_own(future.get());
  if (value->value.size() <= max_primitive_value_size) return;
  throw Error{fmt::format(
      "{} was given a value of {}, and the limit is {}, since the scheduler keeps it. Scatter the value, and pass its "
      "future instead.",
      describe_primitive(kind, name), format_bytes(value->value.size()), format_bytes(max_primitive_value_size))};
}

Digest digest_of(Session& session, const PrimitiveValue& value) {
  TaskIds ids;
  for (const Handle& future : value.futures) ids.push_back(session.ensure_id(*future.get()));
  return digest_of_value(value.value, ids);
}

[[noreturn]] void refuse_without_hold(const char* function, const client::HeldLocks::Key& key) {
  throw Error{
      fmt::format("{} was called for {}, which this {} does not hold. A hold ends with the task or call that took it, "
                  "and only that can unlock it. Outside tasks, a hold belongs to the Client's connection.",
                  function, describe_primitive(key.kind, key.name), key.owner != TaskId::none ? "task" : "connection")};
}

}  // namespace

bool is_same(const PrimitiveValue& a, const PrimitiveValue& b) {
  return a.value.head.view() == b.value.head.view() &&
         std::ranges::equal(a.value.blocks, b.value.blocks, {}, &Bytes::view, &Bytes::view) &&
         std::ranges::equal(a.futures, b.futures, {}, &Handle::get, &Handle::get);
}

PrimitiveName::PrimitiveName(const Client& client, PrimitiveKind kind, std::string name, std::uint64_t limit)
    : client_{client}, kind_{kind}, name_{std::move(name)}, limit_{limit} {
  if (!name_.empty() && name_.size() <= max_primitive_name_size) return;
  throw Error{fmt::format("the name of {} has {} bytes. Give it one of 1 to {}.", describe_primitive(kind_, name_),
                          name_.size(), max_primitive_name_size)};
}

void PrimitiveName::refuse_limit(PrimitiveKind kind, std::int64_t count) {
  throw Error{fmt::format("the {} is {}. It must be at least 1.",
                          kind == PrimitiveKind::queue ? "capacity of a queue" : "count of a semaphore", count)};
}

void PrimitiveName::decode(Reader& in) {
  in(kind_, name_, limit_);
  Reader::expect(kind_ <= PrimitiveKind::variable && name_.size() <= max_primitive_name_size);
  client_ = name_.empty() ? std::nullopt : std::optional{Session::latest_client()};
}

Session& PrimitiveName::session() const {
  if (!client_) throw Error{"this handle is empty. Assign it a Lock, Semaphore, Event, Queue or Variable with a name."};
  return Session::of(*client_);
}

std::optional<PrimitiveValue> PrimitiveName::request(Operation operation, const Arguments& arguments) const {
  Session& session = this->session();
  if (std::isnan(arguments.seconds)) throw Error{"the time limit of a wait is not a number."};
  check_value(session, arguments.value, kind_, name_);
  check_value(session, arguments.expected, kind_, name_);
  PrimitiveRequest request{
      .kind = kind_, .operation = operation, .limit = limit_, .name = name_, .type = std::string{arguments.type}};
  if (arguments.value != nullptr) request.value = arguments.value->value;
  if (arguments.expected != nullptr) request.expected = digest_of(session, *arguments.expected);
  const bool takes_item = kind_ == PrimitiveKind::queue && operation == Operation::get;

  Session::Lock lock{session};
  const client::HeldLocks::Key key{session.calling_task(), kind_, name_};
  if (operation == Operation::acquire || takes_item) session.throw_if_stopped();
  // The scheduler finds such a cycle in a task, but does not know what other threads wait for.
  if (kind_ == PrimitiveKind::lock && arguments.seconds == no_limit && key.owner == TaskId::none &&
      session.held_locks().is_held_by_this_thread(key)) {
    throw Unschedulable{fmt::format("this thread holds {} already, and would wait for itself. Unlock it first.",
                                    describe_primitive(kind_, name_))};
  }
  const bool is_in_task = key.owner != TaskId::none;
  const auto asked = is_in_task ? client::PollingMeter::now() : client::PollingMeter::Moment{};
  const bool is_try_for_second =
      operation == Operation::acquire && arguments.seconds <= 0 && session.held_locks().has_any(key.owner);
  const double seconds = is_try_for_second ? TryLockBackoff::of_this_thread().seconds() : arguments.seconds;
  const Time deadline = seconds == no_limit ? never : Clock::now() + from_seconds(seconds);
  Exchange exchange{session, lock, key.owner};
  const bool is_done = exchange.run(
      request, arguments.value != nullptr ? std::span{arguments.value->futures} : std::span<const Handle>{}, deadline,
      seconds > 0);
  if (operation == Operation::acquire || takes_item) session.throw_if_stopped();
  if (is_try_for_second) TryLockBackoff::of_this_thread().on_outcome(is_done);
  FutureState& answer = exchange.answer();
  // The caller of a wait without a limit takes its return for success, whatever has cancelled the request.
  if (answer.failed() && (is_done || arguments.seconds == no_limit)) {
    const Failure& failure = *answer.extra->failure;
    if (failure.kind == Failure::Kind::threw) throw Error{failure.text};
    raise(failure);
  }

  // A task that asks again and again may have the very slot that the task which it waits for needs.
  const bool may_be_polling = !is_done || operation == Operation::size || (operation == Operation::get && !takes_item);
  if (is_in_task && may_be_polling) {
    client::PollingMeter::of_this_thread().on_poll(asked, client::PollingMeter::now());
    session.yield_if_polling(lock);
  } else if (is_in_task) {
    client::PollingMeter::of_this_thread().on_change();
  }
  if (is_done && operation == Operation::acquire) {
    session.held_locks().add(key, exchange.take());
    return PrimitiveValue{};
  }

  lock.unlock();
  std::optional<PrimitiveValue> value;
  if (is_done) {
    Fetched fetched = fetch(&answer);
    value = {std::move(fetched.value)};
    for (FutureState* inside : fetched.futures) retain(value->futures.emplace_back(inside).get());
  }
  lock.lock();
  session.futures().release(exchange.take());
  // The scheduler must learn that the item has arrived, even if the program exits next.
  if (takes_item && !is_in_task) session.outbox().flush();
  lock.unlock();
  return value;
}

void PrimitiveName::release() const {
  Session& session = this->session();
  const Session::Lock lock{session};
  const client::HeldLocks::Key key{session.calling_task(), kind_, name_};
  if (FutureState* hold = session.held_locks().take(key)) {
    client::undo_request(session.futures(), *hold);
    session.outbox().flush();
  } else if (!session.futures().disconnected() && !session.held_locks().expects_late_unlock(key)) {
    refuse_without_hold("unlock", key);
  }
}

std::uint64_t PrimitiveName::token() const {
  Session& session = this->session();
  const Session::Lock lock{session};
  const client::HeldLocks::Key key{session.calling_task(), kind_, name_};
  const FutureState* hold = session.held_locks().find(key);
  if (hold == nullptr) refuse_without_hold("fencing_token", key);
  return detail::decode<std::uint64_t>({hold->value, {}});
}

}  // namespace weft::detail
