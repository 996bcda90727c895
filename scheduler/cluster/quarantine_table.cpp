#include "scheduler/cluster/quarantine_table.hpp"

#include <fmt/core.h>

namespace weft::detail::scheduler {

void QuarantineTable::add(const std::string& host, const wire::Quarantine& quarantine) {
  Entry& entry = entries_[{host, quarantine.gpu().uuid()}];
  entry.latest = quarantine;
  // A local supervisor has already written the report to the same log.
  if (entry.count++ == 0 && !settings_.is_local()) core_.warn(quarantine.report());
  forecast_.on_loss(
      fmt::format("GPU {} on {} was quarantined: {}", quarantine.gpu().uuid(), host, quarantine.reason()));
}

}  // namespace weft::detail::scheduler
