// Checks that the scheduler's invariants hold whatever an authenticated peer sends, and after that peer is removed.
// The input is a series of messages. Each is a byte for the sender, a byte for the length, and a protobuf envelope.
// A worker's empty message has it drain.

#include <array>

#include "common/base/check.hpp"
#include "common/protocol/codec.hpp"
#include "common/protocol/primitive_request.hpp"
#include "scheduler/core/scheduler_core.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuzz {
namespace {

using namespace weft::detail;

bool run(std::string_view input) {
  static Decoder decoder;
  static Encoder encoder;
  Time now{};
  scheduler::SchedulerCore core{{.lineage_budget = 1000}};
  const auto worker = [&](const char* name) {
    return core.add_worker(
        {name, "host", std::make_shared<const std::string>(name), {.cpus = 2, .memory = 100, .resources = {{"r", 1}}}},
        now);
  };
  std::array peers{core.add_client(), worker("a"), worker("b")};
  const auto remove = [&](PeerId& peer) {
    if (peer != PeerId::none) core.remove_peer(std::exchange(peer, PeerId::none), {}, now);
  };

  bool accepted = true;
  while (input.size() >= 2) {
    PeerId& sender = peers[static_cast<unsigned char>(input[0]) % peers.size()];
    const std::string_view message = input.substr(2, static_cast<unsigned char>(input[1]));
    input.remove_prefix(2 + message.size());
    try {
      if (message.empty() && sender != PeerId::none && sender != peers[0]) {
        core.drain(sender);
      } else {
        decoder.parse({message, {Bytes{std::string(2 * small_value_limit, 'v')}}});
        (void)decoder.orders();
        (void)decoder.delivery();
        if (sender != PeerId::none) core.receive(sender, decoder.report(), now);
      }
    } catch (const ProtocolError&) {
      accepted = false;
      remove(sender);
    }
    core.tick(now += std::chrono::seconds{1});
    core.schedule(now);
    core.check_invariants();
    (void)core.explain();
    for (const PeerId peer : core.take_recipients()) {
      while (Orders* orders = core.next_orders(peer)) {
        (void)encoder.orders(*orders);
        orders->clear();
      }
    }
  }
  for (PeerId& peer : peers) remove(peer);
  core.schedule(now);
  core.check_invariants();
  return accepted;
}

constexpr FunctionId function{1};

TaskId id(std::uint32_t peer, std::uint64_t sequence) { return make_task_id(PeerId{peer}, sequence); }

template <class Fill>
void append_report(std::string& stream, char sender, const Fill& fill) {
  Report report;
  fill(report);
  stream += report_message(sender, report);
}

std::string sample_of_tasks() {
  std::string stream;
  const auto policy =
      std::make_shared<const TaskPolicy>(TaskPolicy{.retries = 1, .priority = 1, .needs = {.resources = {{"r", 1}}}});

  append_report(stream, 0, [&](Report& r) {
    r.submits = {{.id = id(1, 1), .function = function},
                 {.id = id(1, 2), .function = function, .inputs = {id(1, 1)}, .policy = policy}};
  });
  append_report(stream, 1, [&](Report& r) {
    r.submits = {{.id = id(2, 1),
                  .function = function,
                  .parent = id(1, 1),
                  .path = TaskPath{5},
                  .level = 2,
                  .place = TaskSpec::Place::here}};
    r.started = {id(1, 1)};
    r.waits = {{id(1, 1), {id(2, 1)}, false}};
    r.load = WorkerLoad{2, 4, 1, 1};
  });
  append_report(stream, 1, [&](Report& r) {
    r.results = {{.id = id(1, 1), .kind = Result::Kind::stored, .size = 5000, .futures = {id(2, 1)}}};
    r.returns = {id(2, 1)};
    r.recall_answered = true;
  });
  append_report(stream, 0, [&](Report& r) { r.misses = {{id(1, 1), PeerId{2}, true}}; });
  append_report(stream, 1,
                [&](Report& r) { r.uploads = {{.id = id(1, 1), .kind = Result::Kind::absent, .peer = PeerId{1}}}; });
  append_report(stream, 2, [&](Report& r) {
    r.holds = r.new_replicas = r.retries = r.unresponsive = {id(1, 1), id(2, 1)};
  });
  append_report(stream, 0, [&](Report& r) {
    r.cancels = {{id(1, 2), make_failure(Failure::Kind::cancelled, "")}};
    r.releases = {id(1, 1)};
  });
  return stream;
}

// An actor is built on the first worker, takes calls, and moves to the second.
std::string sample_of_actors() {
  std::string stream;
  const TaskId actor = id(1, 1);
  const auto movable =
      std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.is_actor = true}, .actor_role = ActorRole::movable});
  append_report(stream, 0, [&](Report& r) {
    r.submits = {{.id = actor, .function = function, .policy = movable},
                 {.id = id(1, 2), .function = function, .futures = {actor}, .policy = actor_call_policy()},
                 {.id = id(1, 3), .function = function, .futures = {actor}, .policy = actor_call_policy()}};
  });
  append_report(stream, 1, [&](Report& r) { r.built_actors = {actor}; });
  append_report(stream, 1, [&](Report& r) {
    r.forwarding = {id(1, 2)};
    r.waits = {{id(1, 2), {id(1, 3)}, false}};
  });
  stream += drain_message(1);
  append_report(stream, 1, [&](Report& r) {
    r.saved_actors = {{.id = actor, .value = {Bytes{"state"}}, .futures = {id(1, 2)}}};
    r.returns = {id(1, 3), actor};
  });
  append_report(stream, 2, [&](Report& r) { r.built_actors = {actor}; });
  append_report(stream, 2, [&](Report& r) { r.results = {{.id = id(1, 3)}}; });
  append_report(stream, 0, [&](Report& r) { r.releases = {actor}; });
  append_report(stream, 2, [&](Report& r) { r.results = {{.id = actor}}; });
  return stream;
}

// A task waits for the client's lock, and gives back an item with a future inside.
std::string sample_of_primitives() {
  using Operation = PrimitiveOperation;
  std::string stream;
  const TaskId task = id(1, 1);
  const auto append_request = [&](TaskId own, const PrimitiveRequest& request, const TaskIds& futures = {}) {
    append_report(stream, static_cast<char>(number(origin_of(own)) - 1), [&](Report& r) {
      r.submits = {{own, FunctionId::primitive, encode_request(request), {}, futures, {}, task}};
    });
  };
  append_report(stream, 1, [&](Report& r) { r.load = WorkerLoad{2, 4}; });
  append_report(stream, 0, [&](Report& r) { r.submits = {{.id = task, .function = function}}; });
  append_request(id(1, 2), {.operation = Operation::acquire, .name = "l"});
  append_request(id(2, 1), {.operation = Operation::acquire, .may_wait = true, .name = "l"});
  append_request(id(1, 3), {.kind = PrimitiveKind::queue, .operation = Operation::put, .name = "q"}, {task});
  append_request(id(2, 2), {.kind = PrimitiveKind::queue, .operation = Operation::get, .name = "q"});
  append_request(id(2, 3), {.operation = Operation::undo, .target = id(2, 2)});
  return stream;
}

std::vector<std::string> samples() { return {sample_of_tasks(), sample_of_actors(), sample_of_primitives()}; }

}  // namespace

std::string report_message(char sender, const Report& report) {
  constexpr std::size_t prefix_size = 8;
  const std::string message = flattened(Encoder{}.report(report)).substr(prefix_size);
  WEFT_CHECK(message.size() < 256);
  return std::string{sender, static_cast<char>(message.size())} + message;
}

const Target messages{run, samples};

}  // namespace fuzz
