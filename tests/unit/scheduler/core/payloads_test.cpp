// The scheduler's copies of arguments and data: their budget, and what they make safe.

#include "tests/support/catch.hpp"
#include "tests/support/fake_spill.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace std::chrono_literals;

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t payload_bytes = 10'000;

Value payload() { return {Bytes{std::string(payload_bytes, 'x')}}; }

struct PayloadFixture : CoreFixture {
  PayloadFixture() : CoreFixture{{.payload_budget = 2 * payload_bytes}} {}

  TaskId submit_large(FunctionId function = FunctionId{1}) {
    const TaskId id = make_task_id(client, ++submitted);
    report(client, [&](Report& r) { r.submits = {{.id = id, .function = function, .arguments = payload()}}; });
    return id;
  }
  void finish_write(std::vector<SpillItem> batch, const std::string& error = "") {
    for (SpillItem& item : std::span{batch}.first(error.empty() ? batch.size() : 0))
      item.value.head = spilled_form(item.value.head);
    core.payloads_written(std::move(batch), error);
    run_passes();
  }
  TaskId store_on(PeerId worker, std::uint64_t size) {
    const TaskId id = submit();
    REQUIRE(assigned_to(worker) == TaskIds{id});
    report(worker, [&](Report& r) { r.results = {stored_result(id, size)}, r.load = WorkerLoad{100, 100}; });
    return id;
  }
};

}  // namespace

TEST_CASE_METHOD(PayloadFixture, "PayloadStore: the newest arguments go to disk, and a client that outruns it waits") {
  const TaskId oldest = submit_large();
  submit_large();
  CHECK(core.take_payloads_to_write().empty());
  submit_large();
  std::vector<SpillItem> batch = core.take_payloads_to_write();
  REQUIRE(batch.size() == 2);
  submit_large();
  CHECK(orders_for(client).backpressure == Backpressure::unchanged);
  submit_large();
  CHECK(orders_for(client).backpressure == Backpressure::on);

  finish_write(std::move(batch));
  CHECK(orders_for(client).backpressure == Backpressure::off);
  const PeerId worker = add_worker("w", {.cpus = 2});
  run_passes();
  const std::vector<TaskSpec> assigns = orders_for(worker).assigns;
  CHECK((assigns.at(0).id == oldest && !is_spilled(assigns.at(0).arguments)));
  CHECK(is_spilled(assigns.at(1).arguments));
}

TEST_CASE_METHOD(PayloadFixture, "PayloadStore: a disk that fails or hangs is named, and stops no client for ever") {
  for (int i = 0; i < 5; ++i) submit_large();
  REQUIRE(orders_for(client).backpressure == Backpressure::on);
  std::vector<SpillItem> batch = core.take_payloads_to_write();
  const bool hangs = GENERATE(true, false);
  if (!hangs) finish_write(std::move(batch), "cannot write to /scratch.");
  advance(hangs ? 31s : 11s);
  const Orders orders = orders_for(client);
  CHECK(orders.backpressure == Backpressure::off);
  CHECK(std::ranges::any_of(orders.warnings, [&](const std::string& text) {
    return text.find(hangs ? "does not answer" : "/scratch") != std::string::npos;
  }));
}

TEST_CASE_METHOD(PayloadFixture, "PayloadStore: scattered data is sent again after each loss of its worker") {
  const TaskId data = submit_large(FunctionId::scatter);
  for (int life = 0; life < 3; ++life) {
    const PeerId worker = add_worker("w");
    run_passes();
    const TaskSpec sent = orders_for(worker).assigns.at(0);
    CHECK((sent.id == data && sent.arguments.size() == payload_bytes));
    report(worker, [&](Report& r) { r.results = {stored_result(data, payload_bytes)}; });
    core.remove_peer(worker, {}, now);
  }
}

TEST_CASE_METHOD(PayloadFixture, "Dispatcher: a shared part goes only to a worker that can run its reader") {
  const PeerId small = add_worker("small", {.cpus = 8, .memory = 100});
  const PeerId big = add_worker("big", {.memory = 1'000'000});
  const ResourceSet reader = GENERATE(ResourceSet{.memory = 1000}, ResourceSet{.workers = {"big"}});
  const TaskId part = make_task_id(client, ++submitted);
  report(client, [&](Report& r) {
    r.submits = {{.id = part, .arguments = payload(), .policy = policy({.needs = reader, .is_shared_part = true})}};
  });
  CHECK(assigned_to(small).empty());
  CHECK(assigned_to(big) == TaskIds{part});
}

TEST_CASE_METHOD(PayloadFixture, "ReplicaRepair: a lost replica is ordered again once there is a worker for it") {
  const PeerId first = add_worker("first");
  const TaskId value = store_on(first, payload_bytes);
  const PeerId second = add_worker("second");
  CHECK_FALSE(core.replicate(value, 2));
  report(second, [&](Report& r) { r.new_replicas = {value}; });
  CHECK(core.replicate(value, 2));
  core.remove_peer(first, {}, now);
  run_passes();
  const PeerId third = add_worker("third");
  run_passes();
  CHECK(orders_for(third).replicate == TaskIds{value});
}

TEST_CASE_METHOD(PayloadFixture, "Drainer: a worker that must be replaced exits only once its values are safe") {
  const PeerId doomed = add_worker("doomed");
  const TaskId value = store_on(doomed, payload_bytes);
  const TaskId stubborn = submit();
  const std::optional<PeerId> other = GENERATE(true, false) ? std::optional{add_worker("other")} : std::nullopt;
  report(doomed, [&](Report& r) { r.started = {stubborn}, r.unresponsive = {stubborn}; });
  const Orders orders = orders_for(doomed);
  CHECK_FALSE(orders.handed_over);
  if (other) {
    CHECK(orders_for(*other).replicate == TaskIds{value});
    report(*other, [&](Report& r) { r.new_replicas = {value}; });
  } else {
    report(doomed,
           [&](Report& r) { r.uploads = {{.id = value, .peer = orders.uploads.at(0).to, .value = payload()}}; });
  }
  CHECK(orders_for(doomed).handed_over);
}

}  // namespace weft::detail::scheduler
