#include "tests/sim/script.hpp"

#include <cstring>
#include <string>

#include "common/base/hash.hpp"

namespace sim {
namespace {

using namespace std::chrono_literals;
using Kind = Arguments::Kind;

Kind random_kind(Random& random, const Features& features) {
  if (features.scatters && random.one_in(8)) return Kind::data;
  if (features.crashes && random.one_in(30)) return Kind::crashes;
  if (features.timeouts && random.one_in(20)) return random.one_in(4) ? Kind::spins_unresponsive : Kind::spins;
  if (random.one_in(25)) return Kind::throws;
  return random.one_in(15) ? Kind::throws_once : Kind::ordinary;
}

bool fails(Kind kind) { return kind != Kind::ordinary && kind != Kind::throws_once; }

}  // namespace

std::uint64_t Random::next() { return hash_pair(++state_, 1); }

// No scenario has a real cycle: only leaves take "inner", roots that take "outer" wait for no other root, and a waiting
// task lends its GPU.
Submission random_submission(Random& random, const Features& features, std::uint32_t depth, std::size_t earlier,
                             bool is_root) {
  Submission made{{random.next(), depth, random_kind(random, features)}, {}, {}, {}};
  const Kind kind = made.arguments.kind;
  if (kind == Kind::data) return made;
  while (earlier > 0 && random.one_in(2)) made.inputs.push_back(random.one_in(2) ? earlier - 1 : random.below(earlier));
  if (earlier > 0 && random.one_in(6)) made.futures.push_back(random.below(earlier));

  for (std::vector<std::size_t>* join : {&made.after_all, &made.after_first}) {
    for (std::size_t left = earlier > 0 && random.one_in(5) ? 1 + random.below(4) : 0; left > 0; --left)
      join->push_back(random.below(earlier));
    made.arguments.joins += !join->empty();
  }
  const bool has_inputs = !made.inputs.empty() || made.arguments.joins > 0;

  TaskPolicy policy;
  const bool may_be_gang = features.root_gangs ? is_root : !is_root && depth == 0;
  if (features.needs && may_be_gang && made.futures.empty() && random.one_in(3)) {
    made.partner = {random.next(), depth, random_kind(random, {features.crashes, features.timeouts})};
    policy.needs.gang = 2;
  }
  const auto any_is = [&](Kind wanted) { return kind == wanted || (made.partner && made.partner->kind == wanted); };
  policy.retries = any_is(Kind::throws_once) || random.one_in(6) ? 1 : 0;
  if (any_is(Kind::spins) || any_is(Kind::spins_unresponsive)) policy.timeout = 3ms;
  policy.durable = features.checkpoint && !random.one_in(3);
  made.detached = random.one_in(20);
  if (random.one_in(8)) policy.priority = static_cast<std::int32_t>(random.below(5)) - 2;
  if (features.needs && !made.partner && random.one_in(8))
    policy.needs.cpus = 2;
  else if (features.needs && !made.partner && random.one_in(8))
    policy.needs.workers = {"w1"};
  if (features.needs && made.futures.empty() && random.one_in(4)) {
    if (is_root)
      policy.needs.resources["outer"] = 1;
    else if (depth == 0 && !has_inputs)
      policy.needs.resources["inner"] = inner_amount;
  }
  const bool may_take_gpu = features.gpu_nesting ? !made.partner : depth == 0 && made.futures.empty() && !has_inputs;
  if (features.needs && may_take_gpu && random.one_in(2)) {
    policy.needs.gpus = 1;
    if (!made.partner && random.one_in(3)) policy.needs.gpu_memory = 1 + random.below(gpu_bytes);
  }
  // With distinct amounts, there are enough pools for size classes.
  if (policy.needs.resources.contains("inner") && random.one_in(2))
    policy.needs.resources["inner"] = 1 + static_cast<std::int64_t>(random.below(inner_amount));
  if (random.one_in(10)) policy.needs.duration = random.up_to(features.needs && random.one_in(2) ? 5s : 5ms);
  if (policy.durable || policy.retries != 0 || policy.priority != 0 || policy.timeout != Duration{} ||
      policy.needs != ResourceSet{})
    made.policy = std::make_shared<const TaskPolicy>(policy);
  return made;
}

// Failures are rare, since one fails most of the later rows.
Submission layered_submission(Random& random, Features features, std::size_t position, std::size_t width) {
  features.needs = false;
  Submission made;
  do {
    made = random_submission(random, features, random.one_in(12), random.one_in(12) ? position : 0, true);
  } while (fails(made.arguments.kind) && !random.one_in(8));
  if (position < width || made.arguments.kind == Kind::data) return made;
  const std::size_t column = position % width;
  for (std::size_t i = column == 0 ? 0 : column - 1; i < std::min(column + 2, width); ++i)
    made.inputs.push_back(position - column - width + i);
  return made;
}

// The seed is never a multiple of 3. That would make a crash anonymous, and tasks beside the setup suspects too.
Arguments random_setup(Random& random, const Features& features) {
  const Kind failing = features.crashes ? Kind::crashes : Kind::throws;
  return {.seed = random.next() / 6 * 6 + 1, .kind = random.one_in(8) ? failing : Kind::ordinary};
}

Script::Script(const Arguments& arguments, const Features& features) {
  Random random{arguments.seed};
  large = random.one_in(3);
  const std::size_t children = arguments.depth == 0 ? 0 : random.below(4);
  const auto now_and_then = [&] {
    if (random.one_in(4)) steps.push_back({.kind = random.one_in(2) ? Step::Kind::secede : Step::Kind::rejoin});
    if (random.one_in(3))
      steps.push_back({.kind = Step::Kind::compute, .time = random.up_to(random.one_in(10) ? 30ms : 2ms)});
  };
  now_and_then();
  Submission last;
  for (std::size_t i = 0; i < children; ++i) {
    if (i == 0 || !repeats(random, features)) last = random_submission(random, features, arguments.depth - 1, i, false);
    steps.push_back({.kind = Step::Kind::submit, .submission = last});
    if (random.one_in(12)) {
      steps.push_back({.kind = Step::Kind::submit_and_cancel,
                       .time = random.up_to(4ms),
                       .submission = random_submission(random, features, arguments.depth - 1, i, false)});
    }
    if (random.one_in(8)) steps.push_back({.kind = Step::Kind::wait_briefly, .child = i, .time = random.up_to(3ms)});
    if (random.one_in(6)) steps.push_back({.kind = Step::Kind::get, .child = random.below(i + 1)});
    now_and_then();
  }
  for (std::size_t i = 0; i < children; ++i) {
    if (!random.one_in(5)) steps.push_back({.kind = Step::Kind::get, .child = i});
  }
  now_and_then();
  if (children == 0 || !random.one_in(3)) return;
  ending = random.one_in(2) ? Ending::forward : Ending::value_with_future;
  ending_child = random.below(children);
}

std::uint64_t absorb(std::uint64_t number, const Answer& answer) {
  number = hash_pair(number, answer.failed ? caught : answer.number);
  return answer.inner ? absorb(number, *answer.inner) : number;
}

Answer evaluate_serially(const Submission& submission, const std::vector<Answer>& earlier, const Features& features) {
  const Arguments& arguments = submission.arguments;
  if (arguments.kind == Kind::data) return {.number = arguments.seed};
  if (fails(arguments.kind) || (submission.partner && fails(submission.partner->kind))) return {.failed = true};
  std::uint64_t number = arguments.seed;
  for (const std::size_t input : submission.inputs) {
    if (earlier[input].failed) return {.failed = true};
    number = absorb(number, earlier[input]);
  }
  for (const std::size_t awaited : submission.after_all) {
    if (earlier[awaited].failed) return {.failed = true};
  }
  for (const std::size_t future : submission.futures) number = absorb(number, earlier[future]);

  const Script script{arguments, features};
  std::vector<Answer> children;
  for (const Step& step : script.steps) {
    if (step.kind == Step::Kind::submit) children.push_back(evaluate_serially(step.submission, children, features));
    if (step.kind == Step::Kind::get) number = absorb(number, children[step.child]);
  }
  if (script.ending == Script::Ending::value) return {.number = number};
  const Answer& child = children[script.ending_child];
  return script.ending == Script::Ending::forward ? child
                                                  : Answer{false, number, std::make_shared<const Answer>(child)};
}

Value encode(std::uint64_t number, bool large) {
  std::string bytes(large ? 2 * small_value_limit : sizeof number, '\0');
  std::memcpy(bytes.data(), &number, sizeof number);
  return {Bytes{bytes}};
}

std::uint64_t number_in(const Value& value) {
  std::uint64_t number = 0;
  std::memcpy(&number, value.head.data(), sizeof number);
  return number;
}

}  // namespace sim
