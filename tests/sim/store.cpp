#include "tests/sim/store.hpp"

#include "tests/sim/cluster.hpp"

namespace sim {

void Store::take(scheduler::CheckpointRequests requests, Cluster& cluster, scheduler::SchedulerCore& core) {
  if (requests.empty()) return;
  busy_until_ = std::max(busy_until_, cluster.now() + cluster.latency());
  cluster.after(busy_until_ - cluster.now(), [this, &cluster, &core, requests = std::move(requests)]() mutable {
    cluster.on_scheduler([&] { answer(requests, cluster.random, core); });
  });
}

void Store::answer(scheduler::CheckpointRequests& requests, Random& random, scheduler::SchedulerCore& core) {
  for (scheduler::CheckpointRequests::Save& save : requests.saves) {
    const bool kept = !faulty || !random.one_in(10);
    if (kept) values_[save.key] = std::move(save.value);
    if (save.large) core.saved(save.key, kept);
  }
  for (const scheduler::Key key : requests.lookups) {
    std::optional<scheduler::CheckpointHit> found;
    if (const auto entry = values_.find(key); entry != values_.end()) {
      found = scheduler::CheckpointHit{entry->second.size()};
      if (found->size <= small_value_limit) found->value = entry->second;
    }
    core.looked_up(key, found);
  }
  for (const scheduler::CheckpointRequests::Load& load : requests.loads) {
    if (faulty && random.one_in(10)) {
      ++failed_loads;
      core.load_failed(load);
    } else {
      core.loaded(load, values_.at(load.key));
    }
  }
}

void Store::forget_some(Random& random) {
  std::erase_if(values_, [&](const auto&) { return random.one_in(3); });
  busy_until_ = {};
}

}  // namespace sim
