#include <wire.pb.h>

#include <algorithm>
#include <memory>
#include <span>

#include "common/protocol/codec.hpp"
#include "common/protocol/map_position.hpp"
#include "common/protocol/policy_position.hpp"
#include "common/protocol/reused_envelope.hpp"

namespace weft::detail {
namespace {

using IdColumn = google::protobuf::RepeatedField<std::uint64_t>;

void require(bool condition, const char* what) {
  if (!condition) throw ProtocolError{std::string{"a message has "} + what};
}

template <class Enum>
Enum checked(std::uint32_t value, Enum last) {
  require(value <= number(last), "a field that is out of range");
  return static_cast<Enum>(value);
}

template <class... Sizes>
void require_rows(int rows, Sizes... sizes) {
  require(((sizes == rows) && ...), "columns of different lengths");
}

// A column may end early. Its other rows are zero.
template <class Number>
Number entry_at(const google::protobuf::RepeatedField<Number>& column, int row) {
  return row < column.size() ? column[row] : 0;
}

Duration duration_of(std::int64_t nanoseconds) {
  return std::clamp<Duration>(std::chrono::nanoseconds{nanoseconds}, Duration::zero(), forever);
}

void append_ids(const IdColumn& column, TaskIds& ids) {
  for (const std::uint64_t id : column) ids.push_back(TaskId{id});
}

// Most of a message's lists are empty, and are not worth a call.
[[gnu::always_inline]] inline void get_ids(const IdColumn& column, TaskIds& ids) {
  if (!column.empty()) append_ids(column, ids);
}

// Calls `set` with each row that the column reaches, and its entry. Most columns are empty, and so cost nothing.
template <class Row, class Number, class Set>
void get_column(const google::protobuf::RepeatedField<Number>& column, std::span<Row> rows, Set set) {
  const int count = std::min(column.size(), static_cast<int>(rows.size()));
  for (int row = 0; row < count; ++row) set(rows[row], column[row]);
}

template <class Row, class Ids>
void get_lists(const wire::IdLists& lists, std::span<Row> rows, Ids Row::*member) {
  int next = 0;
  get_column(lists.length(), rows, [&](Row& row, std::uint32_t length) {
    require(length <= static_cast<std::uint32_t>(lists.ids_size() - next), "too few ids");
    (row.*member).resize(length);
    for (TaskId& id : row.*member) id = TaskId{lists.ids(next++)};
  });
}

class ValueCursor {
 public:
  ValueCursor(const wire::Values& values, const std::vector<Bytes>& attachments)
      : values_{values}, heads_{values.heads()}, attachments_{attachments} {}

  [[gnu::always_inline]] void get(int row, Value& value) {
    const std::uint32_t count = values_.shape(row) / 2;
    if (values_.shape(row) % 2 == 0) {
      require(count <= heads_.size(), "too few bytes");
      // A short head is built in place, since a move would stall on the bytes that have just been stored.
      if (count <= Bytes::inline_capacity && !value.head.on_heap())
        std::construct_at(&value.head, heads_.data(), count);
      else
        value.head = Bytes{heads_.data(), count};
      heads_.remove_prefix(count);
      return;
    }
    get_attached(count, value);
  }

 private:
  void get_attached(std::uint32_t count, Value& value) {
    value.head = attachment();
    for (std::uint32_t i = 1; i < count; ++i) value.blocks.push_back(attachment());
  }

  const Bytes& attachment() {
    require(next_ < values_.attachments_size() && values_.attachments(next_) < attachments_.size(),
            "too few attachments");
    return attachments_[values_.attachments(next_++)];
  }

  const wire::Values& values_;
  std::string_view heads_;
  const std::vector<Bytes>& attachments_;
  int next_ = 0;
};

SharedParts get_shared_parts(const wire::TaskPolicy& in) {
  return {{in.shared_head_offsets().begin(), in.shared_head_offsets().end()},
          {in.shared_block_indexes().begin(), in.shared_block_indexes().end()},
          {in.head_digest_high(), in.head_digest_low()}};
}

// Reads the rows of one frame.
class Batch {
 public:
  Batch(const wire::Shared& shared, const std::vector<Bytes>& attachments) : attachments_{attachments} {
    for (const wire::TaskPolicy& in : shared.policy()) {
      const Duration timeout = duration_of(in.timeout_ns());
      policy_.push_back(std::make_shared<const TaskPolicy>(TaskPolicy{
          in.retries(), in.priority(), timeout, in.durable(), decode_needs(in.needs()), in.gang_number(),
          TaskId{in.setup()}, in.is_setup(), in.is_shared_part(), get_shared_parts(in),
          in.label().substr(0, max_label_size), checked(in.actor_role(), ActorRole::saved), in.actor_salt()}));
      require(is_actor(policy_.back()) == (policy_.back()->actor_role > ActorRole::call), "an actor without its role");
    }
    for (const wire::Failure& in : shared.failures()) {
      Failure failure{checked(in.kind(), Failure::last_kind), in.text(), {}, in.crashed_on()};
      require(static_cast<std::size_t>(in.thrown_size()) <= Failure::max_thrown, "too many nested exceptions");
      for (const wire::Thrown& thrown : in.thrown()) failure.thrown.push_back(get(thrown));
      failures_.push_back(std::make_shared<const Failure>(std::move(failure)));
    }
    for (const std::string& in : shared.addresses()) addresses_.push_back(std::make_shared<const std::string>(in));
  }

  [[nodiscard]] FailurePtr failure(std::uint32_t position) const {
    require(position != 0, "no failure where one is due");
    return pick(failures_, position);
  }

  void get(const wire::TaskSpecs& in, std::vector<TaskSpec>& specs) const {
    const int rows = in.id_size();
    require_rows(rows, in.function_size(), in.arguments().shape_size());
    ValueCursor arguments{in.arguments(), attachments_};
    std::uint32_t map_position = 0;
    for (int row = 0; row < rows; ++row) {
      TaskSpec& spec = specs.emplace_back();
      spec.id = TaskId{in.id(row)};
      spec.function = FunctionId{in.function(row)};
      arguments.get(row, spec.arguments);
      map_position = likely_map_position_after(map_position) + entry_at(in.map_position(), row);
      spec.hints.map_position = map_position;
    }
    const std::span<TaskSpec> added = std::span{specs}.last(rows);
    get_lists(in.inputs(), added, &TaskSpec::inputs);
    get_lists(in.futures(), added, &TaskSpec::futures);
    get_column(in.policy(), added, [&](TaskSpec& spec, auto position) {
      spec.policy = position == actor_call_policy_position ? actor_call_policy() : pick(policy_, position);
    });
    get_column(in.parent(), added, [](TaskSpec& spec, auto id) { spec.parent = TaskId{id}; });
    get_column(in.path(), added, [](TaskSpec& spec, auto path) { spec.path = TaskPath{path}; });
    get_column(in.level(), added, [](TaskSpec& spec, auto given) {
      spec.level = static_cast<std::uint8_t>(std::min<std::uint32_t>(given, level::deepest));
    });
    get_column(in.failures(), added, [](TaskSpec& spec, auto count) { spec.failures = count; });
    get_column(in.losses(), added, [](TaskSpec& spec, auto count) { spec.losses = count; });
    get_column(in.place(), added,
               [](TaskSpec& spec, auto place) { spec.place = checked(place, TaskSpec::Place::planned); });
    get_column(in.tail(), added, [](TaskSpec& spec, auto tail) { spec.hints.tail = tail; });
  }

  void get(const wire::Results& in, std::vector<Result>& results) const {
    const int rows = in.id_size();
    require_rows(rows, in.value().shape_size());
    ValueCursor values{in.value(), attachments_};
    for (int row = 0; row < rows; ++row) {
      Result& result = results.emplace_back();
      result.id = TaskId{in.id(row)};
      values.get(row, result.value);
    }
    const std::span<Result> added = std::span{results}.last(rows);
    get_lists(in.futures(), added, &Result::futures);
    get_column(in.size(), added, [](Result& result, auto size) {
      result.size = std::min<std::uint64_t>(size, std::uint64_t{1} << 48);  // So that sums cannot wrap.
    });
    get_column(in.peer(), added, [](Result& result, auto peer) { result.peer = PeerId{peer}; });
    int row = 0;
    get_column(in.kind(), added, [&](Result& result, auto kind) {
      const std::uint32_t shared = entry_at(in.shared(), row++);
      result.kind = checked(kind, Result::Kind::absent);
      if (result.kind == Result::Kind::failed) result.failure = failure(shared);
      if (result.kind == Result::Kind::stored) result.address = pick(addresses_, shared);
    });
  }

  void get(const wire::Orders& in, std::vector<PushOrder>& pushes) const {
    require_rows(in.push_ids_size(), in.push_addresses_size());
    for (int row = 0; row < in.push_ids_size(); ++row) {
      require(in.push_addresses(row) != 0, "no address where one is due");
      pushes.push_back({TaskId{in.push_ids(row)}, pick(addresses_, in.push_addresses(row))});
    }
  }

  void get(const google::protobuf::RepeatedPtrField<wire::StopRequest>& rows, std::vector<StopRequest>& stops) const {
    for (const wire::StopRequest& in : rows) stops.push_back({TaskId{in.id()}, failure(in.failure())});
  }

  void get(const google::protobuf::RepeatedPtrField<wire::Collective>& rows,
           std::vector<Collective>& collectives) const {
    for (const wire::Collective& in : rows) {
      Collective& collective =
          collectives.emplace_back(Collective{TaskId{in.id()}, checked(in.kind(), Collective::Kind::end), in.rank()});
      ValueCursor values{in.values(), attachments_};
      for (int row = 0; row < in.values().shape_size(); ++row) values.get(row, collective.values.emplace_back());
    }
  }

 private:
  [[nodiscard]] Thrown get(const wire::Thrown& in) const {
    require_rows(in.types_size(), in.objects().shape_size());
    Thrown thrown{checked(in.kind(), Failure::last_kind), in.text()};
    ValueCursor objects{in.objects(), attachments_};
    for (int row = 0; row < in.types_size(); ++row)
      objects.get(row, thrown.objects.emplace_back(Thrown::Object{in.types(row)}).value);
    return thrown;
  }

  template <class Pointer>
  static Pointer pick(const std::vector<Pointer>& table, std::uint32_t position) {
    require(position <= table.size(), "a reference to nothing");
    return position == 0 ? nullptr : table[position - 1];
  }

  const std::vector<Bytes>& attachments_;
  std::vector<TaskPolicyPtr> policy_;
  std::vector<FailurePtr> failures_;
  std::vector<AddressPtr> addresses_;
};

}  // namespace

struct Decoder::Messages : ReusedEnvelope {};

Decoder::Decoder() : messages_{std::make_unique<Messages>()} {}
Decoder::~Decoder() = default;

const wire::Envelope& Decoder::parse(Frame frame) {
  clear();
  attachments_ = std::move(frame.attachments);
  wire::Envelope& envelope = messages_->fresh();
  require(envelope.ParseFromArray(frame.message.data(), static_cast<int>(frame.message.size())),
          "bytes that are not protobuf");
  return envelope;
}

void Decoder::clear() {
  attachments_.clear();
  report_.clear();
  orders_.clear();
}

Report& Decoder::report() {
  const wire::Report& in = messages_->current().report();
  const Batch batch{in.shared(), attachments_};
  Report& out = report_;
  for (const wire::FunctionName& row : in.functions())
    out.functions.push_back({FunctionId{row.id()}, row.name(), row.schema()});
  if (in.has_setups()) batch.get(in.setups(), out.setups);
  if (in.has_submits()) batch.get(in.submits(), out.submits);
  get_ids(in.holds(), out.holds);
  get_ids(in.detached(), out.detached);
  get_ids(in.started(), out.started);
  get_ids(in.built_actors(), out.built_actors);
  get_ids(in.forwarding(), out.forwarding);
  get_ids(in.unresponsive(), out.unresponsive);
  batch.get(in.cancels(), out.cancels);
  batch.get(in.collectives(), out.collectives);
  batch.get(in.member_failures(), out.member_failures);
  if (in.has_results()) batch.get(in.results(), out.results);
  if (in.has_saved_actors()) batch.get(in.saved_actors(), out.saved_actors);
  get_ids(in.retries(), out.retries);
  get_ids(in.returns(), out.returns);
  get_ids(in.new_replicas(), out.new_replicas);
  for (const wire::TaskAndPeer& row : in.misses())
    out.misses.push_back({TaskId{row.id()}, PeerId{row.peer()}, row.hold()});
  if (in.has_uploads()) batch.get(in.uploads(), out.uploads);
  for (const wire::TaskWait& row : in.waits()) {
    out.waits.push_back({TaskId{row.id()}, {}, row.may_give_up()});
    get_ids(row.on(), out.waits.back().on);
  }
  get_ids(in.needs(), out.needs);
  get_ids(in.releases(), out.releases);
  for (const wire::FunctionCounts& row : in.task_counts())
    out.task_counts.push_back({FunctionId{row.function()}, row.finished(), row.failed(),
                               duration_of(row.mean_duration_ns()), row.cancelled(),
                               duration_of(row.compute_time_ns())});
  if (in.has_load()) {
    const wire::WorkerLoad& load = in.load();
    out.load = WorkerLoad{load.idle_window_end(),  load.window_end(), load.plan_window_end(), load.stealable(),
                          load.stealable_nested(), load.running(),    load.seceded(),         load.unstarted(),
                          load.takes_roots(),      load.full(),       load.saturated()};
  }
  out.recall_answered = in.recall_answered();
  return out;
}

Orders& Decoder::orders() {
  const wire::Orders& in = messages_->current().orders();
  const Batch batch{in.shared(), attachments_};
  Orders& out = orders_;
  get_ids(in.drops(), out.drops);
  batch.get(in.collectives(), out.collectives);
  for (const wire::CrashRecord& row : in.crash_records()) {
    out.crash_records.push_back(
        {TaskPath{row.path()}, row.crashes(), row.suspicions(), row.alone(), batch.failure(row.failure())});
  }
  if (in.has_assigns()) batch.get(in.assigns(), out.assigns);
  batch.get(in, out.pushes);
  for (const wire::SurvivingChild& row : in.children()) {
    out.children.push_back({TaskId{row.parent()}, TaskPath{row.path()}, TaskId{row.id()}});
  }
  get_ids(in.replicate(), out.replicate);
  if (in.has_results()) batch.get(in.results(), out.results);
  batch.get(in.stops(), out.stops);
  batch.get(in.interrupts(), out.interrupts);
  get_ids(in.withdrawals(), out.withdrawals);
  get_ids(in.actors_to_save(), out.actors_to_save);
  get_ids(in.actors_to_destroy(), out.actors_to_destroy);
  get_ids(in.needs(), out.needs);
  for (const wire::TaskAndPeer& row : in.uploads()) out.uploads.push_back({TaskId{row.id()}, PeerId{row.peer()}});
  out.recall = in.recall();
  out.recall_nested_only = in.recall_nested_only();
  out.drain = in.drain();
  out.all_workers_full = in.all_workers_full();
  out.recall_gpu_tasks = in.recall_gpu_tasks();
  out.checkpointing = in.checkpointing();
  out.small_limit = in.small_limit();
  out.handed_over = in.handed_over();
  out.backpressure = checked(in.backpressure(), Backpressure::off);
  out.warnings.assign(in.warnings().begin(), in.warnings().end());
  return out;
}

std::vector<Result> Decoder::delivery() {
  const wire::Delivery& in = messages_->current().delivery();
  std::vector<Result> results;
  Batch{in.shared(), attachments_}.get(in.results(), results);
  return results;
}

ResourceSet decode_needs(const wire::ResourceSet& in) {
  require_rows(in.resource_names_size(), in.resource_amounts_size());
  ResourceSet needs{in.cpus(), in.gpus(), in.memory(), {}, {in.workers().begin(), in.workers().end()}, in.gang()};
  if (needs.gpus != 0) needs.gpu_memory = std::min<std::uint64_t>(in.gpu_memory(), ResourceSet::max_gpu_memory);
  needs.duration = duration_of(in.duration_ns());
  needs.is_actor = in.is_actor();
  if (needs.is_actor) needs.actor_cpus = std::min(in.actor_cpus(), needs.cpus);
  needs.avoids_actors = in.avoids_actors();
  std::sort(needs.workers.begin(), needs.workers.end());
  needs.workers.erase(std::unique(needs.workers.begin(), needs.workers.end()), needs.workers.end());
  for (int i = 0; i < in.resource_names_size(); ++i) {
    require(in.resource_amounts(i) > 0, "an amount that is not positive");
    needs.resources[in.resource_names(i)] = in.resource_amounts(i);
  }
  return needs;
}

}  // namespace weft::detail
