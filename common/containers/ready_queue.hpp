#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "common/containers/list.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail {

/// Ready tasks by priority, then level, then arrival. `T` has `priority()` and `level`, which stay fixed while it is
/// queued. With few priorities in use, every step takes constant time.
template <class T>
class ReadyQueue {
 public:
  ReadyQueue() = default;
  ReadyQueue(const ReadyQueue&) = delete;
  ReadyQueue& operator=(const ReadyQueue&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t nested_size() const { return nested_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  void push(T& item) {
    Lane& lane = lane_for(item.priority());
    if (item.level >= lane.levels.size()) lane.levels.resize(item.level + 1);
    lane.levels[item.level].push_back(item);
    lane.occupied |= std::uint64_t{1} << item.level;
    ++size_;
    nested_ += item.level >= level::nested;
  }

  void erase(T& item) {
    Lane& lane = lane_for(item.priority());
    lane.levels[item.level].erase(item);
    if (lane.levels[item.level].empty()) lane.occupied &= ~(std::uint64_t{1} << item.level);
    if (lane.occupied == 0 && &lane != &usual_) lanes_.erase(item.priority());
    --size_;
    nested_ -= item.level >= level::nested;
  }

  /// The task that is to run next, or null.
  [[nodiscard]] T* top(bool nested_only = false) const {
    if ((nested_only ? nested_ : size_) == 0) return nullptr;
    for (const auto& [priority, lane] : lanes_) {
      if ((lane.occupied >> (nested_only ? level::nested : 0)) == 0) continue;
      return lane.levels[std::bit_width(lane.occupied) - 1].front();
    }
    return nullptr;
  }

  /// Visits from the last to run to the first, while `visit` returns true. It must not change the queue.
  template <class Visit>
  void visit_backwards(bool nested_only, Visit visit) const {
    for (auto lane = lanes_.rbegin(); lane != lanes_.rend(); ++lane) {
      const std::vector<List<T>>& levels = lane->second.levels;
      for (std::size_t i = nested_only ? level::nested : 0; i < levels.size(); ++i) {
        for (T* item = levels[i].back(); item != nullptr; item = levels[i].before(*item)) {
          if (!visit(*item)) return;
        }
      }
    }
  }

 private:
  struct Lane {
    std::vector<List<T>> levels;
    std::uint64_t occupied = 0;
  };

  Lane& lane_for(std::int32_t priority) { return priority == 0 ? usual_ : lanes_[priority]; }

  std::map<std::int32_t, Lane, std::greater<>> lanes_;
  Lane& usual_ = lanes_[0];
  std::size_t size_ = 0;
  std::size_t nested_ = 0;
};

}  // namespace weft::detail
