#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <vector>

#include "client/session/cell.hpp"

namespace weft::detail {

/// A value on its way to disk. The writer replaces `value` with its spilled form, or leaves it if it cannot.
struct Spill {
  const Value* origin;  ///< Only a name: what it pointed to may be gone.
  Value value;
};

/// The values in a worker's memory that could be on disk instead, by how long ago they were used. It does not own
/// them, and knows each by its address: a cell's value, or the arguments of a job that has not started.
class Shelf {
 public:
  struct Goal {
    std::uint64_t keep = 0;          ///< Shed down to this many bytes.
    std::uint64_t most = 0;          ///< Past this, even a value that is in use or in demand goes.
    std::uint64_t in_use_after = 0;  ///< By `clock`.
    std::uint64_t batch_bytes = 0;   ///< About how much may be written now.
  };

  /// `cell` is null for arguments. `copy` is the value's spilled form, if it has been read back.
  void add(Value& value, Cell* cell, std::optional<Value> copy = {});
  /// These ignore a value that is not here.
  void remove(const Value& value);
  void touch(const Value& value);

  /// Evicts values that have a copy on disk, and returns those that need one first. One batch is out at a time.
  [[nodiscard]] std::vector<Spill> shed(const Goal& goal);
  /// Null for arguments, and for a value that has gone.
  [[nodiscard]] Cell* cell_of(const Spill& spill) const;
  /// The writer is done with it.
  void settle(Spill&& spill);

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// Without those that are being written.
  [[nodiscard]] std::uint64_t staying_bytes() const { return bytes_ - leaving_bytes_; }
  [[nodiscard]] std::uint64_t clock() const { return clock_; }
  /// How much has gone since the last call in pieces so small that the allocator probably keeps their pages.
  [[nodiscard]] std::uint64_t take_freed_crumbs() { return std::exchange(freed_crumbs_, 0); }
  [[nodiscard]] bool holds(const Value& value) const { return items_.contains(&value); }
  [[nodiscard]] std::size_t size() const { return items_.size(); }

  void check_invariants() const;

 private:
  struct Item : Link<> {
    Value* value;
    Cell* cell;
    std::uint64_t bytes;
    std::uint64_t used;
    std::unique_ptr<Value> copy;

    [[nodiscard]] bool leaving() const { return !List<Item>::linked(*this); }
  };

  [[nodiscard]] Item* find(const Value* value) const;
  [[nodiscard]] List<Item>& list_of(const Item& item) { return item.copy ? copied_ : uncopied_; }
  void evict(Item& item);

  absl::flat_hash_map<const Value*, std::unique_ptr<Item>> items_;
  List<Item> copied_;
  List<Item> uncopied_;
  std::uint64_t bytes_ = 0;
  std::uint64_t leaving_bytes_ = 0;
  std::uint64_t freed_crumbs_ = 0;
  std::uint64_t clock_ = 0;
  std::uint64_t batch_began_ = 0;
};

}  // namespace weft::detail
