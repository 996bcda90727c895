#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "common/base/ids.hpp"

namespace weft::detail {

/// Maps task ids to objects that it does not own. Ids come in runs, so they are kept in small pages: neighbours share
/// a cache line, growth never rehashes, and one submitter's tasks can be listed without visiting the rest.
template <class T>
class IdTable {
 public:
  IdTable() = default;
  IdTable(const IdTable&) = delete;
  IdTable& operator=(const IdTable&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] T* find(TaskId id) const {
    const Page* page = find_page(page_key(id));
    return page != nullptr ? page->items[number(id) % page_size] : nullptr;
  }

  /// The id must be absent.
  void insert(TaskId id, T* item) {
    Page* page = find_page(page_key(id));
    if (page == nullptr) {
      page = &pages_[page_key(id)];
      recent(page_key(id)) = {page_key(id), page};
    }
    page->items[number(id) % page_size] = item;
    ++page->count;
    ++size_;
  }

  /// The id must be present.
  void erase(TaskId id) {
    Page& page = *find_page(page_key(id));
    page.items[number(id) % page_size] = nullptr;
    --size_;
    if (--page.count > 0) return;
    recent(page_key(id)) = {};
    pages_.erase(page_key(id));
  }

  /// Visits in the order of the ids. `visit` must not insert or erase.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [key, page] : pages_) {
      for (T* item : page.items) {
        if (item != nullptr) visit(*item);
      }
    }
  }

  /// Up to `limit` items, in order, starting at the id `first` and staying within its submitter's ids.
  [[nodiscard]] std::vector<T*> some_from(TaskId first, std::size_t limit) const {
    std::vector<T*> items;
    const auto end = pages_.lower_bound(page_key(make_task_id(PeerId{number(origin_of(first)) + 1}, 0)));
    for (auto page = pages_.lower_bound(page_key(first)); page != end && items.size() < limit; ++page) {
      for (T* item : page->second.items) {
        if (item != nullptr && item->id >= first && items.size() < limit) items.push_back(item);
      }
    }
    return items;
  }

 private:
  static constexpr std::uint64_t page_size = 64;
  struct Page {
    std::array<T*, page_size> items{};
    std::size_t count = 0;
  };
  struct Recent {
    std::uint64_t key = 0;
    Page* page = nullptr;
  };

  static std::uint64_t page_key(TaskId id) { return number(id) / page_size; }
  Recent& recent(std::uint64_t key) const { return recent_[(key + (key >> 32) * 13) % recent_.size()]; }

  Page* find_page(std::uint64_t key) const {
    Recent& slot = recent(key);
    if (slot.key != key || slot.page == nullptr) {
      const auto found = pages_.find(key);
      if (found == pages_.end()) return nullptr;
      slot = {key, &found->second};
    }
    return slot.page;
  }

  mutable std::map<std::uint64_t, Page> pages_;
  mutable std::array<Recent, 256> recent_{};
  std::size_t size_ = 0;
};

}  // namespace weft::detail
