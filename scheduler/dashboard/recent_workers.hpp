#pragma once

#include <cstring>
#include <list>
#include <map>
#include <string>

namespace weft::detail::dashboard {

inline constexpr std::size_t max_recent_workers = 2048;

/// A `T` for each of the workers that were heard from last. In a larger cluster nearly every message pushes one out, on
/// the scheduler's thread, so finding it takes no search.
template <class T>
class RecentWorkers {
 public:
  struct Entry {
    T value{};
    std::list<std::string>::iterator place{};
  };
  /// Puts worker-2 before worker-10.
  struct NameOrder {
    bool operator()(const std::string& a, const std::string& b) const { return ::strverscmp(a.c_str(), b.c_str()) < 0; }
  };
  using Entries = std::map<std::string, Entry, NameOrder>;

  RecentWorkers() = default;
  RecentWorkers(const RecentWorkers&) = delete;
  RecentWorkers& operator=(const RecentWorkers&) = delete;

  /// Makes one for a new worker, at the cost of the one that has been silent longest.
  T& hear_from(const std::string& worker) {
    const auto [found, is_new] = entries_.try_emplace(worker);
    Entry& entry = found->second;
    if (is_new) entry.place = by_age_.insert(by_age_.end(), worker);
    by_age_.splice(by_age_.end(), by_age_, entry.place);
    if (by_age_.size() > max_recent_workers) {
      entries_.erase(by_age_.front());
      by_age_.pop_front();
    }
    return entry.value;
  }

  [[nodiscard]] const Entries& entries() const { return entries_; }

 private:
  Entries entries_;
  std::list<std::string> by_age_;  // The stalest first.
};

}  // namespace weft::detail::dashboard
