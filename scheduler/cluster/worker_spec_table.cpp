#include "scheduler/cluster/worker_spec_table.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "common/base/check.hpp"
#include "common/protocol/codec.hpp"

namespace weft::detail::scheduler {

void validate_spec(const wire::WorkerSpec& spec) {
  constexpr std::size_t max_name_length = 256;
  constexpr std::uint32_t max_slots = 65536;
  const std::uint32_t slots = decode_needs(spec.capacity()).cpus;
  if (spec.name().empty() || spec.name().size() > max_name_length || slots == 0 || slots > max_slots)
    throw ProtocolError{"a worker's name or number of slots is out of range"};
}

void WorkerSpecTable::add(const wire::WorkerSpec& spec, MemberId supervisor) {
  entries_[spec.name()] = {decode_needs(spec.capacity()), supervisor};
  refresh(spec.name());
}

void WorkerSpecTable::remove(const std::string& name) {
  entries_.erase(name);
  refresh(name);
}

void WorkerSpecTable::set_enabled(const std::string& name, bool enabled) {
  entries_.at(name).enabled = enabled;
  refresh(name);
}

void WorkerSpecTable::mark_failed(const std::string& name) {
  entries_.at(name).has_failed = true;
  set_enabled(name, false);
}

void WorkerSpecTable::refresh(const std::string& name) {
  const auto entry = entries_.find(name);
  const bool vacant = entry != entries_.end() && !core_.workers().contains(name);
  if (vacant)
    vacant_.insert(name);
  else
    vacant_.erase(name);
  const bool expected = vacant && entry->second.enabled;
  core_.expect_worker(name, expected ? std::optional{entry->second.capacity} : std::nullopt);
  changed_ = true;
}

bool WorkerSpecTable::belongs_to(const std::string& name, MemberId supervisor) const {
  const auto entry = entries_.find(name);
  return entry != entries_.end() && entry->second.supervisor == supervisor;
}

std::vector<std::string> WorkerSpecTable::starting(std::size_t max_count) const {
  std::vector<std::string> names;
  for (auto name = vacant_.begin(); name != vacant_.end() && names.size() < max_count; ++name) {
    if (entries_.at(*name).enabled) names.push_back(*name);
  }
  return names;
}

bool WorkerSpecTable::all_failed() const {
  const auto has_failed = [](const auto& entry) { return !entry.second.enabled && entry.second.has_failed; };
  return !entries_.empty() && std::ranges::all_of(entries_, has_failed);
}

void WorkerSpecTable::check_invariants() const {
  for (const auto& [name, entry] : entries_) WEFT_CHECK(is_vacant(name) != core_.workers().contains(name));
  for (const std::string& name : vacant_) WEFT_CHECK(contains(name));
}

}  // namespace weft::detail::scheduler
