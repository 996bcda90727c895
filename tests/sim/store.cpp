#include "tests/sim/store.hpp"

#include "tests/sim/cluster.hpp"

namespace sim {

void Store::take(ArchiveOrders orders, Cluster& cluster, SchedulerCore& core) {
  if (orders.empty()) return;
  busy_until_ = std::max(busy_until_, cluster.now() + cluster.latency());
  cluster.after(busy_until_ - cluster.now(), [this, &cluster, &core, orders = std::move(orders)]() mutable {
    cluster.on_scheduler([&] { carry_out(orders, cluster.random, core); });
  });
}

void Store::carry_out(ArchiveOrders& orders, Random& random, SchedulerCore& core) {
  for (ArchiveOrders::Save& save : orders.saves) {
    const bool kept = !faulty || !random.one_in(10);
    if (kept) values_[save.key] = std::move(save.value);
    if (save.large) core.saved(save.key, kept);
  }
  for (const Key key : orders.lookups) {
    std::optional<Archived> found;
    if (const auto entry = values_.find(key); entry != values_.end()) {
      found = Archived{entry->second.size()};
      if (found->size <= small_value_limit) found->value = entry->second;
    }
    core.looked_up(key, found);
  }
  for (const ArchiveOrders::Load& load : orders.loads) {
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
