#include "scheduler/core/graph/compact_results.hpp"

#include <utility>

namespace weft::detail::scheduler {

CompactResults::~CompactResults() {
  pages_.for_each([this](Page& page) { slab_.destroy(page); });
}

bool CompactResults::add(TaskId id, FunctionRecord& function, Bytes& value) {
  Page* page = pages_.find(page_of(id));
  if (page == nullptr) pages_.insert(page_of(id), page = &slab_.make(page_of(id), &function));
  if (page->function != &function) return false;
  const std::uint64_t index = number(id) % page_size;
  page->present |= std::uint64_t{1} << index;
  page->values[index] = std::move(value);
  ++size_;
  return true;
}

std::optional<CompactResults::Entry> CompactResults::take(TaskId id) {
  Page* page = pages_.find(page_of(id));
  const std::uint64_t index = number(id) % page_size;
  if (page == nullptr || (page->present >> index & 1) == 0) return std::nullopt;
  Entry entry{page->function, std::move(page->values[index])};
  --size_;
  page->present ^= std::uint64_t{1} << index;
  if (page->present == 0) {
    pages_.erase(page->id);
    slab_.destroy(*page);
  }
  return entry;
}

TaskIds CompactResults::some_from(TaskId first, std::size_t limit) const {
  TaskIds ids;
  // Only the first page can lack an entry from `first` on.
  for (const Page* page : pages_.some_from(page_of(first), limit + 1)) {
    for (std::uint64_t index = 0; index < page_size && ids.size() < limit; ++index) {
      const TaskId id = make_task_id(origin_of(first), sequence_of(page->id) * page_size + index);
      if ((page->present >> index & 1) != 0 && id >= first) ids.push_back(id);
    }
  }
  return ids;
}

std::uint64_t CompactResults::count_bytes() const {
  std::uint64_t bytes = 0;
  pages_.for_each([&](const Page& page) {
    for (const Bytes& value : page.values) bytes += value.size();
  });
  return bytes;
}

}  // namespace weft::detail::scheduler
