#include "tests/sim/process.hpp"

#include "client/api/joins.hpp"
#include "common/base/hash.hpp"
#include "tests/sim/worker.hpp"

namespace sim {

const Function& Process::function() {
  static const Function the_function{Cluster::function_id, "step"};
  return the_function;
}

FutureState& Process::submit(const Submission& submission, const std::vector<FutureState*>& earlier,
                             std::uint32_t setup, const std::function<FutureState&(Call&&)>& start) {
  if (submission.arguments.kind == Arguments::Kind::data) {
    const std::uint64_t seed = submission.arguments.seed;
    return start({.arguments = encode(seed, seed % 4 != 0), .hash = seed});
  }
  TaskPolicyPtr policy = submission.policy;
  if (submission.partner) {
    TaskPolicy numbered = *policy;
    numbered.gang_number = ++gangs_;
    policy = std::make_shared<const TaskPolicy>(numbered);
  }
  std::vector<FutureState*> joins;
  const auto add_join = [&](FunctionId kind, const std::vector<std::size_t>& awaited) {
    Call call{.function = &client::join_function(kind)};
    for (const std::size_t input : awaited) FutureTable::retain(*call.inputs.emplace_back(earlier[input]));
    if (!awaited.empty()) joins.push_back(&start(std::move(call)));
  };
  add_join(FunctionId::all_of, submission.after_all);
  add_join(FunctionId::first_of, submission.after_first);
  // Some calls have a shared part. Its value is an input that no script reads, like that of a join.
  const bool has_part = cluster_.features.scatters && submission.arguments.seed % 5 == 0;
  if (has_part) {
    joins.push_back(
        &share_part(encode(submission.arguments.seed, true).head, submission.arguments.seed, policy_of(policy).needs));
    TaskPolicy with_part = policy_of(policy);
    with_part.shared_parts.block_indexes = {0};
    policy = std::make_shared<const TaskPolicy>(with_part);
  }
  const auto call_with = [&](Arguments arguments) {
    cluster_.count_call();
    arguments.joins = submission.arguments.joins + has_part;
    arguments.setup = setup;
    Call call{.function = &function(),
              .arguments = {Bytes{&arguments, sizeof arguments}},
              .policy = policy,
              .hash = hash_pair(arguments.seed, arguments.setup)};
    for (const std::size_t input : submission.inputs) FutureTable::retain(*call.inputs.emplace_back(earlier[input]));
    for (FutureState* join : joins) FutureTable::retain(*call.inputs.emplace_back(join));
    for (const std::size_t future : submission.futures)
      FutureTable::retain(*call.futures.emplace_back(earlier[future]));
    return call;
  };
  FutureState& future = start(call_with(submission.arguments));
  if (submission.partner) futures_.release(start(call_with(*submission.partner)));
  for (FutureState* join : joins) futures_.release(*join);
  if (submission.detached) futures_.detach(future);
  return future;
}

FutureState& Process::share_part(const Bytes& part, std::uint64_t hash, const ResourceSet& reader_needs) {
  return futures_.submit(client::shared_part_call(part, hash, reader_needs));
}

void Process::after(Duration delay, std::function<void()> event) {
  cluster_.after(delay, [self = shared_from_this(), event = std::move(event)] { self->handle(event); });
}

void Process::handle(const std::function<void()>& event) {
  if (!alive) return;
  if (frozen_) return deferred_.push_back(event);
  event();
  if (!alive) return;
  const client::Outbox::Commands commands = outbox_.take_commands();
  if (commands.send_report) {
    complete_report();
    Report& report = outbox_.report();
    if (!report.empty()) cluster_.send_report(*this, report);
    report.clear();
  }
  if (commands.start_ticking) set_tick(cluster_.now() + client::Outbox::tick_interval);
  for (const FetchOrder& order : commands.fetches) fetch(order);
  after_event();
}

void Process::set_tick(Time when) {
  const std::uint64_t generation = ++tick_generation_;
  if (when == never) return;
  after(when - cluster_.now(), [this, generation] {
    if (generation == tick_generation_) set_tick(tick(cluster_.now()));
  });
}

void Process::receive(FrameParts orders) {
  downlink_free_at_ = std::max(downlink_free_at_, cluster_.now() + cluster_.latency());
  after(downlink_free_at_ - cluster_.now(), [this, orders = std::move(orders)] {
    Orders& decoded = cluster_.decode_orders(orders);
    if (decoded.backpressure != Backpressure::unchanged) has_backpressure_ = decoded.backpressure == Backpressure::on;
    on_orders(decoded);
  });
}

void Process::fetch(const FetchOrder& order) {
  after(cluster_.latency(), [this, order] {
    Worker* source = cluster_.worker_at(*order.address);
    if (source == nullptr) return futures_.on_fetch_failed(order.id);
    after(cluster_.latency(), [this, result = source->supply(order.id)]() mutable { futures_.on_fetched(result); });
  });
}

void Process::freeze(Duration length) {
  if (std::exchange(frozen_, true)) return;
  cluster_.after(length, [self = shared_from_this()] {
    self->frozen_ = false;
    for (const auto& event : std::exchange(self->deferred_, {})) self->handle(event);
  });
}

}  // namespace sim
