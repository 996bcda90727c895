#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "common/containers/id_table.hpp"
#include "common/containers/slab.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Stores finished tasks of which only the function and a small value matter, in a seventh of the memory of a Task.
/// Neighbouring ids share a page, which has one function.
class CompactResults {
 public:
  struct Entry {
    FunctionRecord* function;
    Bytes value;
  };

  CompactResults() = default;
  CompactResults(const CompactResults&) = delete;
  CompactResults& operator=(const CompactResults&) = delete;
  ~CompactResults();

  /// Takes the value, unless the id's neighbours are of another function. Returns whether it did.
  [[nodiscard]] bool add(TaskId id, FunctionRecord& function, Bytes& value);
  /// Removes and returns the entry, if there is one.
  [[nodiscard]] std::optional<Entry> take(TaskId id);
  /// As IdTable::some_from.
  [[nodiscard]] TaskIds some_from(TaskId first, std::size_t limit) const;

  [[nodiscard]] std::size_t size() const { return size_; }
  /// The total size of the values. It visits them all.
  [[nodiscard]] std::uint64_t count_bytes() const;

 private:
  static constexpr std::uint64_t page_size = 16;
  struct Page {
    TaskId id;  // The key in `pages_`.
    FunctionRecord* function;
    std::uint64_t present = 0;  // A bit for each of `values`.
    std::array<Bytes, page_size> values{};
  };

  [[nodiscard]] static TaskId page_of(TaskId id) { return make_task_id(origin_of(id), sequence_of(id) / page_size); }

  Slab<Page> slab_;
  IdTable<Page> pages_;
  std::size_t size_ = 0;
};

}  // namespace weft::detail::scheduler
