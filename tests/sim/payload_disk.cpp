#include "tests/sim/payload_disk.hpp"

#include "tests/sim/cluster.hpp"
#include "tests/support/fake_spill.hpp"

namespace sim {

void PayloadDisk::write(std::vector<SpillItem> batch, Cluster& cluster, scheduler::SchedulerCore& core) {
  if (batch.empty()) return;
  cluster.after(cluster.latency(), [this, &cluster, &core, batch = std::move(batch)]() mutable {
    const bool fails = faulty && cluster.random.one_in(3);
    failed_writes += fails;
    for (SpillItem& item : std::span{batch}.first(fails ? 0 : batch.size())) {
      for_each_part(item.value, [](Bytes& part) {
        if (is_spillable(part)) part = spilled_form(part);
      });
    }
    cluster.on_scheduler([&] { core.payloads_written(std::move(batch), fails ? "cannot write." : ""); });
  });
}

void PayloadDisk::read(Orders& orders) {
  for (TaskSpec& spec : orders.assigns) {
    reads += is_spilled(spec.arguments);
    spec.arguments = read_back(spec.arguments);
  }
}

}  // namespace sim
