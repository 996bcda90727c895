#include "worker/core/shelf.hpp"

#include "common/base/check.hpp"
#include "worker/core/spilled.hpp"

namespace weft::detail {
namespace {

constexpr std::uint64_t largest_crumb = std::uint64_t{2} << 20;

bool is_shared(const Value& value) {
  bool shared = false;
  for_each_part(value, [&](const Bytes& part) { shared = shared || (is_spillable(part) && part.shared()); });
  return shared;
}

}  // namespace

Shelf::Item* Shelf::find(const Value* value) const {
  const auto found = items_.find(value);
  return found != items_.end() ? found->second.get() : nullptr;
}

void Shelf::add(Value& value, Cell* cell, std::optional<Value> copy) {
  auto item = std::make_unique<Item>(Item{
      {}, &value, cell, spillable_bytes(value), ++clock_, copy ? std::make_unique<Value>(std::move(*copy)) : nullptr});
  bytes_ += item->bytes;
  list_of(*item).push_back(*item);
  WEFT_CHECK(items_.emplace(&value, std::move(item)).second);
}

void Shelf::remove(const Value& value) {
  const auto found = items_.find(&value);
  if (found == items_.end()) return;
  Item& item = *found->second;
  if (item.leaving())
    leaving_bytes_ -= item.bytes;
  else
    list_of(item).erase(item);
  bytes_ -= item.bytes;
  if (item.bytes < largest_crumb) freed_crumbs_ += item.bytes;
  items_.erase(found);
}

void Shelf::touch(const Value& value) {
  Item* item = find(&value);
  if (item == nullptr) return;
  item->used = ++clock_;
  if (item->leaving()) return;
  list_of(*item).erase(*item);
  list_of(*item).push_back(*item);
}

void Shelf::evict(Item& item) {
  Value& value = *item.value;
  value = std::move(*item.copy);
  if (item.cell != nullptr) item.cell->state.store(Cell::State::spilled, std::memory_order_release);
  remove(value);
}

std::vector<Spill> Shelf::shed(const Goal& goal) {
  std::vector<Spill> batch;
  std::uint64_t batch_bytes = 0;
  const std::uint64_t began = clock_;
  while (staying_bytes() > goal.keep) {
    Item* copied = copied_.front();
    Item* item = uncopied_.front();
    const bool uncopied_is_older = item != nullptr && (copied == nullptr || item->used < copied->used);
    if (uncopied_is_older && batch_bytes >= goal.batch_bytes) {
      if (bytes_ <= goal.most) break;  // Its turn will come. What has just been read back may be wanted again.
      item = copied;
    } else if (!uncopied_is_older) {
      item = copied;
    }
    if (item == nullptr || item->used > began) break;
    if (item->used > goal.in_use_after && staying_bytes() <= goal.most) break;
    if (item->used > goal.in_use_after && is_shared(*item->value)) {
      touch(*item->value);  // A task has these very bytes, so nothing would be freed.
    } else if (item->copy) {
      evict(*item);
    } else {
      uncopied_.erase(*item);
      leaving_bytes_ += item->bytes;
      batch_bytes += item->bytes;
      batch.push_back({item->value, *item->value});
    }
  }
  if (!batch.empty()) batch_began_ = clock_;
  return batch;
}

Cell* Shelf::cell_of(const Spill& spill) const {
  const Item* item = find(spill.origin);
  return item != nullptr && item->leaving() ? item->cell : nullptr;
}

void Shelf::settle(Spill&& spill) {
  Item* item = find(spill.origin);
  if (item == nullptr || !item->leaving()) return;  // Another value may have taken its address.
  if (spillable_bytes(spill.value) == 0) item->copy = std::make_unique<Value>(std::move(spill.value));
  leaving_bytes_ -= item->bytes;
  list_of(*item).push_back(*item);
  if (item->copy && item->used <= batch_began_) return evict(*item);
  item->used = ++clock_;
}

void Shelf::check_invariants() const {
  std::uint64_t bytes = 0;
  std::uint64_t leaving = 0;
  for (const auto& [value, item] : items_) {
    WEFT_CHECK(item->value == value && item->bytes == spillable_bytes(*value) && !is_spilled(*value));
    WEFT_CHECK(item->cell == nullptr || item->cell->current() == Cell::State::resident);
    WEFT_CHECK(!item->copy || (item->copy->size() == value->size() && !item->leaving()));
    bytes += item->bytes;
    leaving += item->leaving() ? item->bytes : 0;
  }
  WEFT_CHECK(bytes == bytes_ && leaving == leaving_bytes_);
}

}  // namespace weft::detail
