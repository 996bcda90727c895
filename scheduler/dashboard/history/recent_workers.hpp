#pragma once

#include <cstring>
#include <list>
#include <map>
#include <optional>
#include <string>

namespace weft::detail::dashboard {

inline constexpr std::size_t max_recent_workers = 2048;

/// An LRU map from a worker's name to a `T`, with at most `max_recent_workers` entries. In a larger cluster nearly
/// every message evicts an entry, on the scheduler's thread, so a list gives the least recently used one without a
/// search.
template <class T>
class RecentWorkers {
 public:
  struct Entry {
    T value{};
    std::list<std::string>::iterator lru_position{};
  };
  /// Puts worker-2 before worker-10.
  struct NameOrder {
    bool operator()(const std::string& a, const std::string& b) const { return ::strverscmp(a.c_str(), b.c_str()) < 0; }
  };
  using Entries = std::map<std::string, Entry, NameOrder>;

  RecentWorkers() = default;
  RecentWorkers(const RecentWorkers&) = delete;
  RecentWorkers& operator=(const RecentWorkers&) = delete;

  /// Returns the worker's value and marks it as recently used. A new worker's entry may evict the least recently used.
  T& touch(const std::string& worker) {
    const auto [found, is_new] = entries_.try_emplace(worker);
    Entry& entry = found->second;
    if (is_new) entry.lru_position = lru_order_.insert(lru_order_.end(), worker);
    lru_order_.splice(lru_order_.end(), lru_order_, entry.lru_position);
    if (lru_order_.size() > max_recent_workers) {
      entries_.erase(lru_order_.front());
      lru_order_.pop_front();
    }
    return entry.value;
  }

  /// Removes the worker's entry, and returns its value if it had one.
  std::optional<T> take(const std::string& worker) {
    auto node = entries_.extract(worker);
    if (!node) return std::nullopt;
    lru_order_.erase(node.mapped().lru_position);
    return std::move(node.mapped().value);
  }

  /// The names, with the most recently used last.
  [[nodiscard]] const std::list<std::string>& by_recency() const { return lru_order_; }
  [[nodiscard]] const Entries& entries() const { return entries_; }

 private:
  Entries entries_;
  std::list<std::string> lru_order_;  ///< Least recently used first.
};

}  // namespace weft::detail::dashboard
