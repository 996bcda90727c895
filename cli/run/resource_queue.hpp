#pragma once

#include <deque>
#include <map>
#include <vector>

#include "common/protocol/task_policy.hpp"

namespace weft::detail::cli {

/// Holds items back until the resources that they need are free. Items with equal needs keep their order, and one that
/// does not fit lets others pass. It does no I/O.
template <class Item>
class ResourceQueue {
 public:
  explicit ResourceQueue(ResourceSet capacity) : capacity_{std::move(capacity)} {}

  /// The number of items that are held back.
  [[nodiscard]] std::size_t size() const { return size_; }

  /// `needs` must fit in the capacity.
  void push(const ResourceSet& needs, Item item) {
    waiting_[needs].push_back(std::move(item));
    ++size_;
  }

  /// Removes as many items as fit, and reserves their needs until `release`.
  [[nodiscard]] std::vector<Item> take_fitting() {
    std::vector<Item> taken;
    for (auto group = waiting_.begin(); group != waiting_.end();) {
      auto& [needs, items] = *group;
      for (; !items.empty() && needs.fit(capacity_, reserved_); items.pop_front()) {
        reserved_.reserve(needs);
        taken.push_back(std::move(items.front()));
      }
      group = items.empty() ? waiting_.erase(group) : std::next(group);
    }
    size_ -= taken.size();
    return taken;
  }

  void release(const ResourceSet& needs) { reserved_.unreserve(needs); }

 private:
  ResourceSet capacity_;
  ResourceSet reserved_;
  std::map<ResourceSet, std::deque<Item>> waiting_;
  std::size_t size_ = 0;
};

}  // namespace weft::detail::cli
