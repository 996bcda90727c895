#include "worker/gpu_tasks/device_copy_cache.hpp"

namespace weft::detail::gpu_tasks {

gpu::BlockPtr DeviceCopyCache::upload(const Bytes& host) {
  return memory_.upload(std::as_bytes(std::span{host.view()}));
}

const DeviceCopyCache::EntryPtr& DeviceCopyCache::entry_for(const Bytes& host) {
  EntryPtr& entry = entries_[host.data()];
  if (!entry) entry = std::make_shared<Entry>(host);
  return entry;
}

DeviceCopyCache::EntryPtr DeviceCopyCache::entry_for_task(const Bytes& host) {
  const std::lock_guard lock{mutex_};
  const EntryPtr& entry = entry_for(host);
  if (entry->expected_at && wanted_on_gpu_.insert(*entry->expected_at).second) request_prefetch_();
  return entry;
}

gpu::BlockPtr DeviceCopyCache::for_reading(const Bytes& host) {
  if (host.size() < Value::block_threshold) return upload(host);
  const EntryPtr entry = entry_for_task(host);
  const std::lock_guard lock{entry->upload_mutex};
  if (!entry->block) {
    drop_unused();
    entry->block = upload(host);
  }
  entry->has_readers = true;
  return entry->block;
}

gpu::BlockPtr DeviceCopyCache::for_writing(const Bytes& host) {
  if (host.size() < Value::block_threshold) return upload(host);
  const EntryPtr entry = entry_for_task(host);
  const std::lock_guard lock{entry->upload_mutex};
  if (entry->block && !entry->has_readers) return std::move(entry->block);
  drop_unused();
  return upload(host);
}

void DeviceCopyCache::expect(FunctionId function, const std::vector<Bytes>& blocks) {
  const std::lock_guard lock{mutex_};
  next_inputs_.clear();
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const EntryPtr& entry = entry_for(blocks[i]);
    entry->expected_at = Position{function, i};
    next_inputs_.emplace_back(*entry->expected_at, entry);
  }
  request_prefetch_();
}

void DeviceCopyCache::prefetch() {
  drop_unused();
  std::vector<EntryPtr> wanted;
  {
    const std::lock_guard lock{mutex_};
    std::erase_if(next_inputs_, [&](const auto& input) {
      if (!wanted_on_gpu_.contains(input.first)) return false;
      if (EntryPtr entry = input.second.lock()) wanted.push_back(std::move(entry));
      return true;
    });
  }
  std::uint64_t bytes = 0;
  for (const EntryPtr& entry : wanted) {
    const std::lock_guard lock{entry->upload_mutex};
    if (entry->block) continue;
    // The running task has priority: prefetching leaves it what it has pinned, and at least half of the limit.
    const gpu::DeviceMemory::Usage usage = memory_.usage();
    bytes += entry->host.size();
    if (bytes + std::max(usage.on_device - usage.evictable, usage.limit / 2) > usage.limit) return;
    entry->block = upload(entry->host);
  }
}

void DeviceCopyCache::drop_unused() {
  std::vector<EntryPtr> unused;  // Destroyed after the lock is released, since freeing a block calls the driver.
  const std::lock_guard lock{mutex_};
  std::erase_if(entries_, [&](const auto& entry) {
    if (entry.second->host.shared()) return false;
    unused.push_back(entry.second);
    return true;
  });
}

}  // namespace weft::detail::gpu_tasks
