#include "tests/e2e/support/tasks.hpp"

#include <numeric>
#include <stdexcept>

namespace e2e {
namespace {

constexpr long leaves = tasks_per_input / 2;

long tree_node(long input, long lo, long hi, const Trap& trap) {
  if (hi - lo == 1) {
    if (lo == leaves / 2 && input >= 4 && where() == trap.worker) hold(trap.sprung, trap.gate);
    return input * leaves + lo;
  }
  const weft::Client client = weft::get_client();
  weft::secede();
  const long mid = (lo + hi) / 2;
  const std::vector<long> sums =
      client.gather({client.submit(tree_node, input, lo, mid, trap), client.submit(tree_node, input, mid, hi, trap)});
  weft::rejoin();
  return sums[0] + sums[1];
}
WEFT_TASK(tree_node);

long tree_root(long input, const Trap& trap) {
  return weft::get_client().submit(tree_node, input, 0, leaves, trap).get();
}
WEFT_TASK(tree_root);

}  // namespace

long inc(long x) { return x + 1; }
WEFT_TASK(inc);

long add(long x, long y) { return x + y; }
WEFT_TASK(add);

long total(const std::vector<long>& values) { return std::accumulate(values.begin(), values.end(), 0L); }
WEFT_TASK(total);

std::string where() { return weft::this_task::worker_name(); }
WEFT_TASK(where);

long fail_with(const std::string& text) { throw std::runtime_error{text}; }
WEFT_TASK(fail_with);

std::vector<long> numbers(long count, long first) {
  std::vector<long> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}
WEFT_TASK(numbers);

long counted(long value, const Tally& runs) {
  runs.add();
  return value;
}
WEFT_TASK(counted);

long hold(const Tally& started, const Tally& gate) {
  started.add();
  gate.await();
  return weft::this_task::attempt();
}
WEFT_TASK(hold);

long heed_stop(const Tally& started, const Tally& gate) {
  started.add();
  wait_until("the task is stopped", [&] { return weft::this_task::stop_requested() || gate.count() > 0; });
  if (weft::this_task::stop_requested()) started.add();
  return weft::this_task::attempt();
}
WEFT_TASK(heed_stop);

weft::Future<long> start_tree_walk(const weft::Client& client, long inputs, const Trap& trap) {
  return client.submit(total, client.map(tree_root, numbers(inputs, 0), trap));
}

long tree_walk_answer(long inputs) { return inputs * leaves * (inputs * leaves - 1) / 2; }

}  // namespace e2e
