#include <absl/container/flat_hash_map.h>
#include <wire.pb.h>

#include <functional>
#include <span>

#include "common/protocol/codec.hpp"
#include "common/protocol/map_position.hpp"
#include "common/protocol/policy_position.hpp"
#include "common/protocol/reused_envelope.hpp"

namespace weft::detail {
namespace {

using IdColumn = google::protobuf::RepeatedField<std::uint64_t>;

constexpr std::size_t longest_inline_head = 2048;

void put_ids(std::span<const TaskId> ids, IdColumn& column) {
  for (const TaskId id : ids) column.Add(number(id));
}

// Most entries of most columns are zero, so a column's trailing zeros are left out.
template <class Number>
void put_entry(google::protobuf::RepeatedField<Number>* column, int row, std::type_identity_t<Number> value) {
  if (value == 0) return;
  while (column->size() < row) column->Add(0);
  column->Add(value);
}

void put_list(std::span<const TaskId> ids, int row, wire::IdLists& lists) {
  put_entry(lists.mutable_length(), row, static_cast<std::uint32_t>(ids.size()));
  put_ids(ids, *lists.mutable_ids());
}

void put_shared_parts(const SharedParts& parts, wire::TaskPolicy& out) {
  out.mutable_shared_head_offsets()->Add(parts.head_offsets.begin(), parts.head_offsets.end());
  out.mutable_shared_block_indexes()->Add(parts.block_indexes.begin(), parts.block_indexes.end());
  out.set_head_digest_high(parts.head_digest.high);
  out.set_head_digest_low(parts.head_digest.low);
}

// An empty wire::Values that has room for the shapes of `rows` values.
struct ValueColumn {
  ValueColumn(wire::Values& out, int rows) : values{out}, heads{*out.mutable_heads()} {
    out.mutable_shape()->Reserve(rows);
  }

  wire::Values& values;
  std::string& heads;
};

// Writes the rows of one frame. A policy, failure or address that several rows share is written once.
class Batch {
 public:
  // Most messages share nothing, so the part for shared entries is made only when it is first used.
  template <class Message>
  explicit Batch(Message& message) : shared_{[&message]() -> wire::Shared& { return *message.mutable_shared(); }} {}

  std::vector<Bytes> attachments;

  std::uint32_t share(const FailurePtr& failure) {
    return position_of(failure.get(), [&] {
      wire::Failure& out = *shared_().add_failures();
      out.set_kind(number(failure->kind));
      out.set_text(failure->text);
      out.set_crashed_on(failure->crashed_on);
      for (const Thrown& thrown : failure->thrown) put(thrown, *out.add_thrown());
      return shared_().failures_size();
    });
  }

  void put(const std::vector<TaskSpec>& specs, wire::TaskSpecs& out) {
    const int rows = static_cast<int>(specs.size());
    out.mutable_id()->Reserve(rows);
    out.mutable_function()->Reserve(rows);
    const ValueColumn arguments{*out.mutable_arguments(), rows};
    std::uint32_t map_position = 0;
    for (int row = 0; row < rows; ++row) {
      const TaskSpec& spec = specs[row];
      out.mutable_id()->AddAlreadyReserved(number(spec.id));
      out.mutable_function()->AddAlreadyReserved(number(spec.function));
      put(spec.arguments, arguments);
      if (!spec.inputs.empty()) put_list(spec.inputs, row, *out.mutable_inputs());
      if (!spec.futures.empty()) put_list(spec.futures, row, *out.mutable_futures());
      if (spec.policy) put_entry(out.mutable_policy(), row, share(spec.policy));
      put_entry(out.mutable_parent(), row, number(spec.parent));
      put_entry(out.mutable_path(), row, number(spec.path));
      put_entry(out.mutable_level(), row, spec.level);
      put_entry(out.mutable_failures(), row, spec.failures);
      put_entry(out.mutable_losses(), row, spec.losses);
      put_entry(out.mutable_place(), row, number(spec.place));
      put_entry(out.mutable_map_position(), row, spec.hints.map_position - likely_map_position_after(map_position));
      map_position = spec.hints.map_position;
      put_entry(out.mutable_tail(), row, spec.hints.tail);
    }
  }

  void put(const std::vector<Result>& results, wire::Results& out) {
    const int rows = static_cast<int>(results.size());
    out.mutable_id()->Reserve(rows);
    const ValueColumn values{*out.mutable_value(), rows};
    for (int row = 0; row < rows; ++row) {
      const Result& result = results[row];
      out.mutable_id()->AddAlreadyReserved(number(result.id));
      put_entry(out.mutable_kind(), row, number(result.kind));
      put(result.value, values);
      if (!result.futures.empty()) put_list(result.futures, row, *out.mutable_futures());
      put_entry(out.mutable_size(), row, result.size);
      put_entry(out.mutable_peer(), row, number(result.peer));
      if (result.failure || result.address)
        put_entry(out.mutable_shared(), row, result.failure ? share(result.failure) : share(result.address));
    }
  }

  void put(const std::vector<PushOrder>& pushes, wire::Orders& out) {
    for (const PushOrder& push : pushes) {
      out.add_push_ids(number(push.id));
      out.add_push_addresses(share(push.address));
    }
  }

  void put(const std::vector<StopRequest>& stops, google::protobuf::RepeatedPtrField<wire::StopRequest>& rows) {
    for (const StopRequest& stop : stops) {
      wire::StopRequest& out = *rows.Add();
      out.set_id(number(stop.id));
      out.set_failure(share(stop.failure));
    }
  }

  void put(const std::vector<Collective>& collectives, google::protobuf::RepeatedPtrField<wire::Collective>& rows) {
    for (const Collective& collective : collectives) {
      wire::Collective& out = *rows.Add();
      out.set_id(number(collective.id));
      out.set_kind(number(collective.kind));
      out.set_rank(collective.rank);
      const ValueColumn values{*out.mutable_values(), static_cast<int>(collective.values.size())};
      for (const Value& value : collective.values) put(value, values);
    }
  }

 private:
  template <class Add>
  std::uint32_t position_of(const void* key, Add add) {
    if (key == nullptr) return 0;
    if (const auto known = positions_.find(key); known != positions_.end()) return known->second;
    // `add` may insert other entries, which invalidates iterators.
    const auto position = static_cast<std::uint32_t>(add());
    positions_.emplace(key, position);
    return position;
  }

  std::uint32_t share(const TaskPolicyPtr& policy) {
    if (policy == actor_call_policy()) return actor_call_policy_position;
    return position_of(policy.get(), [&] {
      wire::TaskPolicy& out = *shared_().add_policy();
      out.set_retries(policy->retries);
      out.set_priority(policy->priority);
      out.set_timeout_ns(std::chrono::nanoseconds{policy->timeout}.count());
      out.set_durable(policy->durable);
      out.set_gang_number(policy->gang_number);
      out.set_setup(number(policy->setup));
      out.set_is_setup(policy->is_setup);
      out.set_is_shared_part(policy->is_shared_part);
      put_shared_parts(policy->shared_parts, out);
      if (!policy->label.empty()) out.set_label(policy->label);
      out.set_actor_role(number(policy->actor_role));
      out.set_actor_salt(policy->actor_salt);
      encode_needs(policy->needs, *out.mutable_needs());
      return shared_().policy_size();
    });
  }

  std::uint32_t share(const AddressPtr& address) {
    return position_of(address.get(), [&] {
      shared_().add_addresses(*address);
      return shared_().addresses_size();
    });
  }

  void put(const Thrown& thrown, wire::Thrown& out) {
    out.set_kind(number(thrown.kind));
    out.set_text(thrown.text);
    const ValueColumn objects{*out.mutable_objects(), static_cast<int>(thrown.objects.size())};
    for (const Thrown::Object& object : thrown.objects) {
      out.add_types(object.type);
      put(object.value, objects);
    }
  }

  [[gnu::always_inline]] void put(const Value& value, const ValueColumn& column) {
    if (!value.blocks.empty() || value.head.size() > longest_inline_head) return put_attached(value, column.values);
    column.values.mutable_shape()->AddAlreadyReserved(static_cast<std::uint32_t>(2 * value.head.size()));
    column.heads.append(value.head.view());
  }

  void put_attached(const Value& value, wire::Values& out) {
    out.add_shape(static_cast<std::uint32_t>(2 * (1 + value.blocks.size()) + 1));
    attach(value.head, out);
    for (const Bytes& block : value.blocks) attach(block, out);
  }

  void attach(const Bytes& bytes, wire::Values& out) {
    const std::uint32_t position = position_of(bytes.data(), [&] {
      attachments.push_back(bytes);
      return attachments.size();
    });
    out.add_attachments(position - 1);
  }

  std::function<wire::Shared&()> shared_;
  absl::flat_hash_map<const void*, std::uint32_t> positions_;
};

void put_load(const WorkerLoad& load, wire::WorkerLoad& out) {
  out.set_idle_window_end(load.idle_window_end);
  out.set_window_end(load.window_end);
  out.set_stealable(load.stealable);
  out.set_stealable_nested(load.stealable_nested);
  out.set_running(load.running);
  out.set_seceded(load.seceded);
  out.set_unstarted(load.unstarted);
  out.set_takes_roots(load.takes_roots);
  out.set_full(load.full);
  out.set_saturated(load.saturated);
  out.set_plan_window_end(load.plan_window_end);
}

}  // namespace

struct Encoder::Messages : ReusedEnvelope {};

Encoder::Encoder() : messages_{std::make_unique<Messages>()} {}
Encoder::~Encoder() = default;

FrameParts Encoder::report(const Report& report) {
  wire::Envelope& envelope = messages_->fresh();
  wire::Report& out = *envelope.mutable_report();
  Batch batch{out};
  for (const FunctionName& function : report.functions) {
    wire::FunctionName& row = *out.add_functions();
    row.set_id(number(function.id));
    row.set_name(function.name);
    row.set_schema(function.schema);
  }
  if (!report.setups.empty()) batch.put(report.setups, *out.mutable_setups());
  if (!report.submits.empty()) batch.put(report.submits, *out.mutable_submits());
  put_ids(report.holds, *out.mutable_holds());
  put_ids(report.detached, *out.mutable_detached());
  put_ids(report.started, *out.mutable_started());
  put_ids(report.built_actors, *out.mutable_built_actors());
  put_ids(report.forwarding, *out.mutable_forwarding());
  put_ids(report.unresponsive, *out.mutable_unresponsive());
  batch.put(report.cancels, *out.mutable_cancels());
  batch.put(report.collectives, *out.mutable_collectives());
  batch.put(report.member_failures, *out.mutable_member_failures());
  if (!report.results.empty()) batch.put(report.results, *out.mutable_results());
  if (!report.saved_actors.empty()) batch.put(report.saved_actors, *out.mutable_saved_actors());
  put_ids(report.retries, *out.mutable_retries());
  put_ids(report.returns, *out.mutable_returns());
  put_ids(report.new_replicas, *out.mutable_new_replicas());
  for (const FetchFailure& miss : report.misses) {
    wire::TaskAndPeer& row = *out.add_misses();
    row.set_id(number(miss.id));
    row.set_peer(number(miss.source));
    row.set_hold(miss.hold);
  }
  if (!report.uploads.empty()) batch.put(report.uploads, *out.mutable_uploads());
  for (const TaskWait& waiting : report.waits) {
    wire::TaskWait& row = *out.add_waits();
    row.set_id(number(waiting.id));
    put_ids(waiting.on, *row.mutable_on());
    row.set_may_give_up(waiting.may_give_up);
  }
  put_ids(report.needs, *out.mutable_needs());
  put_ids(report.releases, *out.mutable_releases());
  for (const FunctionCounts& counts : report.task_counts) {
    wire::FunctionCounts& row = *out.add_task_counts();
    row.set_function(number(counts.function));
    row.set_finished(counts.finished);
    row.set_failed(counts.failed);
    row.set_mean_duration_ns(std::chrono::nanoseconds{counts.mean_duration}.count());
    row.set_cancelled(counts.cancelled);
    row.set_compute_time_ns(std::chrono::nanoseconds{counts.compute_time}.count());
  }
  if (report.load) put_load(*report.load, *out.mutable_load());
  out.set_recall_answered(report.recall_answered);
  return make_frame(envelope, std::move(batch.attachments));
}

FrameParts Encoder::orders(const Orders& orders) {
  wire::Envelope& envelope = messages_->fresh();
  wire::Orders& out = *envelope.mutable_orders();
  Batch batch{out};
  put_ids(orders.drops, *out.mutable_drops());
  batch.put(orders.collectives, *out.mutable_collectives());
  for (const CrashRecord& record : orders.crash_records) {
    wire::CrashRecord& row = *out.add_crash_records();
    row.set_path(number(record.path));
    row.set_crashes(record.crashes);
    row.set_suspicions(record.suspicions);
    row.set_alone(record.alone);
    row.set_failure(batch.share(record.failure));
  }
  if (!orders.assigns.empty()) batch.put(orders.assigns, *out.mutable_assigns());
  batch.put(orders.pushes, out);
  for (const SurvivingChild& child : orders.children) {
    wire::SurvivingChild& row = *out.add_children();
    row.set_parent(number(child.parent));
    row.set_path(number(child.path));
    row.set_id(number(child.id));
  }
  put_ids(orders.replicate, *out.mutable_replicate());
  if (!orders.results.empty()) batch.put(orders.results, *out.mutable_results());
  batch.put(orders.stops, *out.mutable_stops());
  batch.put(orders.interrupts, *out.mutable_interrupts());
  put_ids(orders.withdrawals, *out.mutable_withdrawals());
  put_ids(orders.actors_to_save, *out.mutable_actors_to_save());
  put_ids(orders.actors_to_destroy, *out.mutable_actors_to_destroy());
  put_ids(orders.needs, *out.mutable_needs());
  for (const Upload& upload : orders.uploads) {
    wire::TaskAndPeer& row = *out.add_uploads();
    row.set_id(number(upload.id));
    row.set_peer(number(upload.to));
  }
  out.set_recall(orders.recall);
  out.set_recall_nested_only(orders.recall_nested_only);
  out.set_drain(orders.drain);
  out.set_all_workers_full(orders.all_workers_full);
  out.set_recall_gpu_tasks(orders.recall_gpu_tasks);
  out.set_checkpointing(orders.checkpointing);
  out.set_small_limit(orders.small_limit);
  out.set_handed_over(orders.handed_over);
  out.set_backpressure(number(orders.backpressure));
  for (const std::string& warning : orders.warnings) out.add_warnings(warning);
  return make_frame(envelope, std::move(batch.attachments));
}

FrameParts Encoder::delivery(const std::vector<Result>& results) {
  wire::Envelope& envelope = messages_->fresh();
  wire::Delivery& out = *envelope.mutable_delivery();
  Batch batch{out};
  batch.put(results, *out.mutable_results());
  return make_frame(envelope, std::move(batch.attachments));
}

void encode_needs(const ResourceSet& needs, wire::ResourceSet& out) {
  out.set_cpus(needs.cpus);
  out.set_gpus(needs.gpus);
  out.set_memory(needs.memory);
  out.set_gang(needs.gang);
  out.set_gpu_memory(needs.gpu_memory);
  out.set_duration_ns(std::chrono::nanoseconds{needs.duration}.count());
  out.set_is_actor(needs.is_actor);
  out.set_actor_cpus(needs.actor_cpus);
  out.set_avoids_actors(needs.avoids_actors);
  for (const auto& [name, amount] : needs.resources) {
    out.add_resource_names(name);
    out.add_resource_amounts(amount);
  }
  for (const std::string& worker : needs.workers) out.add_workers(worker);
}

}  // namespace weft::detail
