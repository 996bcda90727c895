#include "worker/core/tasks/spill_buffer.hpp"

#include "common/base/check.hpp"
#include "common/memory/spilled_value.hpp"

namespace weft::detail::worker {
namespace {

// The pages of a value of at least this size go back to the system when it is freed.
constexpr std::uint64_t min_unmapped_bytes = std::uint64_t{2} << 20;

bool is_shared(const Value& value) {
  bool shared = false;
  for_each_part(value, [&](const Bytes& part) { shared = shared || (is_spillable(part) && part.shared()); });
  return shared;
}

}  // namespace

SpillBuffer::Entry* SpillBuffer::find(const Value* value) const {
  const auto found = entries_.find(value);
  return found != entries_.end() ? found->second.get() : nullptr;
}

void SpillBuffer::add(Value& value, FutureState* future, std::optional<Value> disk_copy) {
  auto entry = std::make_unique<Entry>(Entry{{},
                                             &value,
                                             future,
                                             spillable_bytes(value),
                                             ++clock_,
                                             disk_copy ? std::make_unique<Value>(std::move(*disk_copy)) : nullptr});
  bytes_ += entry->bytes;
  list_of(*entry).push_back(*entry);
  WEFT_CHECK(entries_.emplace(&value, std::move(entry)).second);
}

FutureState::Status SpillBuffer::add_result(FutureState& future) {
  if (is_spilled(future.value)) return FutureState::Status::spilled;
  if (!enabled_ || spillable_bytes(future.value) == 0) return FutureState::Status::ready;
  add(future.value, &future);
  return FutureState::Status::resident;
}

void SpillBuffer::add_arguments(LocalTask& task) {
  if (!enabled_ || task.stats->function == nullptr || spillable_bytes(task.arguments) == 0) return;
  add(task.arguments, nullptr);
  task.arguments_spillable = true;
}

void SpillBuffer::remove(const Value& value) {
  const auto found = entries_.find(&value);
  if (found == entries_.end()) return;
  Entry& entry = *found->second;
  if (entry.being_written())
    writing_bytes_ -= entry.bytes;
  else
    list_of(entry).erase(entry);
  bytes_ -= entry.bytes;
  if (entry.bytes < min_unmapped_bytes) small_freed_bytes_ += entry.bytes;
  entries_.erase(found);
}

void SpillBuffer::touch(const Value& value) {
  Entry* entry = find(&value);
  if (entry == nullptr) return;
  entry->last_used = ++clock_;
  if (entry->being_written()) return;
  list_of(*entry).erase(*entry);
  list_of(*entry).push_back(*entry);
}

void SpillBuffer::evict_clean(Entry& entry) {
  Value& value = *entry.value;
  value = std::move(*entry.disk_copy);
  if (entry.future != nullptr) entry.future->set_status(FutureState::Status::spilled);
  remove(value);
}

std::vector<SpillItem> SpillBuffer::evict(const Goal& goal) {
  std::vector<SpillItem> batch;
  std::uint64_t batch_bytes = 0;
  const std::uint64_t began = clock_;
  while (staying_bytes() > goal.target_bytes) {
    Entry* clean = clean_.front();
    Entry* entry = dirty_.front();
    const bool dirty_is_older = entry != nullptr && (clean == nullptr || entry->last_used < clean->last_used);
    if (dirty_is_older && batch_bytes >= goal.batch_bytes) {
      // The oldest value must wait for the next batch. A younger one that was read back may be wanted again, so it is
      // evicted instead only if memory is very short.
      if (bytes_ <= goal.max_bytes) break;
      entry = clean;
    } else if (!dirty_is_older) {
      entry = clean;
    }
    if (entry == nullptr || entry->last_used > began) break;
    if (entry->last_used > goal.in_use_after && staying_bytes() <= goal.max_bytes) break;
    if (entry->last_used > goal.in_use_after && is_shared(*entry->value)) {
      touch(*entry->value);  // A task shares these bytes, so evicting would free nothing.
    } else if (entry->disk_copy) {
      evict_clean(*entry);
    } else {
      dirty_.erase(*entry);
      writing_bytes_ += entry->bytes;
      batch_bytes += entry->bytes;
      batch.push_back({entry->value, *entry->value});
    }
  }
  if (!batch.empty()) batch_began_ = clock_;
  return batch;
}

FutureState* SpillBuffer::future_of(const SpillItem& item) const {
  const Entry* entry = find(item.origin);
  return entry != nullptr && entry->being_written() ? entry->future : nullptr;
}

void SpillBuffer::on_written(SpillItem&& item) {
  Entry* entry = find(item.origin);
  // The written value may be gone, and another may have taken its address.
  if (entry == nullptr || !entry->being_written()) return;
  if (spillable_bytes(item.value) == 0) entry->disk_copy = std::make_unique<Value>(std::move(item.value));
  writing_bytes_ -= entry->bytes;
  list_of(*entry).push_back(*entry);
  if (entry->disk_copy && entry->last_used <= batch_began_) return evict_clean(*entry);
  entry->last_used = ++clock_;
}

void SpillBuffer::check_invariants() const {
  std::uint64_t bytes = 0;
  std::uint64_t being_written = 0;
  for (const auto& [value, entry] : entries_) {
    WEFT_CHECK(entry->value == value && entry->bytes == spillable_bytes(*value) && !is_spilled(*value));
    WEFT_CHECK(entry->future == nullptr || entry->future->status() == FutureState::Status::resident);
    WEFT_CHECK(!entry->disk_copy || (entry->disk_copy->size() == value->size() && !entry->being_written()));
    bytes += entry->bytes;
    being_written += entry->being_written() ? entry->bytes : 0;
  }
  WEFT_CHECK(bytes == bytes_ && being_written == writing_bytes_);
}

}  // namespace weft::detail::worker
