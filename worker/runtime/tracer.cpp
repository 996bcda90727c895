#include "worker/runtime/tracer.hpp"

#include <wire.pb.h>

#include <algorithm>
#include <chrono>

#include "common/net/protocol_error.hpp"
#include "worker/tracing/leaky_bucket.hpp"
#include "worker/tracing/span_recorder.hpp"
#include "worker/tracing/trace_clock.hpp"

namespace weft::detail::worker {
namespace {

constexpr Duration min_timer_interval = std::chrono::milliseconds{100};
// The starts of this many tasks in a row are each sent at once, whatever the allowed rate of messages.
constexpr double start_message_burst = 256;

}  // namespace

struct Tracer::State {
  std::shared_ptr<Connection> connection;  // A task may end after its session has closed.
  TraceClock clock;
  SpanRecorder recorder;
  LeakyBucket start_messages;
  Duration timer_interval{};
};

Tracer::Tracer(Session& session) : session_{session}, timer_{session.loop(), [this] { on_timer(); }} {}

Tracer::~Tracer() = default;

void Tracer::on_order(const std::string& bytes) {
  const Time received = Clock::now();
  wire::TraceOrder order;
  if (!order.ParseFromString(bytes) || order.messages_per_second() == 0)
    throw ProtocolError{"it sent an invalid order for the trace"};
  const Session::Lock lock{session_};
  if (!state_) {
    state_ = std::make_unique<State>();
    state_->connection = session_.link().connection();
    timer_.set(min_timer_interval);
  }
  state_->clock.on_message(Time{std::chrono::nanoseconds{order.sent_ns()}}, received, order.same_host());
  state_->recorder.set_share(static_cast<double>(order.burst_bytes()), order.bytes_per_second());
  state_->start_messages.set_limits(start_message_burst, order.messages_per_second());
  state_->timer_interval = std::max(min_timer_interval, from_seconds(1.0 / order.messages_per_second()));
}

void Tracer::on_fetching(const std::vector<FetchOrder>& orders) {
  if (!is_on()) return;
  const Session::Lock lock{session_};
  const Time start = now();
  for (const FetchOrder& order : orders) state_->recorder.begin_fetch(order, start);
}

void Tracer::on_fetched(const std::vector<Result>& results) {
  if (!is_on()) return;
  const Session::Lock lock{session_};
  for (const Result& result : results) {
    const bool has_value = result.kind != Result::Kind::absent;
    state_->recorder.end_fetch(result.id, has_value ? std::optional{result.value.size()} : std::nullopt, now());
  }
}

void Tracer::on_fetch_failed(const TaskIds& ids) {
  if (!is_on()) return;
  const Session::Lock lock{session_};
  for (const TaskId id : ids) state_->recorder.end_fetch(id, std::nullopt, now());
}

void Tracer::on_assigned(const Orders& orders) {
  const Time arrival = now();
  for (const TaskSpec& spec : orders.assigns) state_->recorder.on_task_arrived(spec.id, arrival);
}

void Tracer::begin_task(const TaskThread& thread) {
  const Time start = now();
  state_->recorder.begin_task(thread, start);
  // A task that may have crashed a worker before is likely to do so again.
  const bool is_suspect = thread.top->attempt > thread.top->failures || thread.top->is_crash_suspect();
  if (is_suspect || take_start_message(start))
    state_->recorder.announce(thread);
  else if (!state_->recorder.ends_announced_span())
    return;
  send();
}

bool Tracer::take_start_message(Time start) {
  if (!state_->recorder.keeps_all(start)) return false;
  state_->start_messages.drain_until(start);
  if (state_->start_messages.fullness() >= 1) return false;
  state_->start_messages.add(1);
  return true;
}

void Tracer::end_task(const TaskThread& thread, const Outcome& outcome) {
  if (thread.top->seceded) rejoin(thread);
  state_->recorder.end_task(thread, outcome, now());
  send_if_full();
}

void Tracer::begin_wait(const TaskThread& thread) { state_->recorder.begin_wait(thread, now()); }

void Tracer::end_wait(const TaskThread& thread) {
  state_->recorder.end_wait(thread, now());
  send_if_full();
}

void Tracer::secede(const TaskThread& thread) {
  if (!thread.top->seceded) state_->recorder.secede(thread, now());
}

void Tracer::rejoin(const TaskThread& thread) {
  state_->recorder.rejoin(thread, now());
  send_if_full();
}

Time Tracer::now() { return state_->clock.convert(Clock::now()); }

void Tracer::send_if_full() {
  if (state_->recorder.is_batch_full()) send();
}

void Tracer::send() {
  if (!state_->recorder.has_batch()) return;
  wire::Envelope envelope;
  envelope.set_trace(state_->recorder.take_batch());
  state_->connection->queue(make_frame(envelope));
  session_.flush_after_unlock(state_->connection);
}

void Tracer::on_timer() {
  const Session::Lock lock{session_};
  state_->recorder.announce_long_spans(now());
  send();
  timer_.set(state_->timer_interval);
}

}  // namespace weft::detail::worker
