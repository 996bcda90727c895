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

  /// The item goes last among those of its priority and level, or else just before `position`, which is one of them.
  void push(T& item, T* position = nullptr) {
    Lane& lane = lane_for(item.priority());
    if (item.level >= lane.levels.size()) lane.levels.resize(item.level + 1);
    if (position == nullptr)
      lane.levels[item.level].push_back(item);
    else
      lane.levels[item.level].insert_before(*position, item);
    lane.occupied |= std::uint64_t{1} << item.level;
    ++size_;
    nested_ += item.level >= level::nested;
  }

  void erase(T& item) {
    Lane& lane = lane_for(item.priority());
    if (item.level < lane.last_skipped.size() && lane.last_skipped[item.level] == &item)
      lane.last_skipped[item.level] = lane.levels[item.level].before(item);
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

  /// The root that is to run next, or null.
  [[nodiscard]] T* first_root() const {
    for (const auto& [priority, lane] : lanes_) {
      const std::uint64_t roots = lane.occupied & ((std::uint64_t{1} << level::nested) - 1);
      if (roots != 0) return lane.levels[std::bit_width(roots) - 1].front();
    }
    return nullptr;
  }
  /// As `top`, among the tasks that have not been skipped.
  [[nodiscard]] T* first_unskipped(bool nested_only) const {
    for (const auto& [priority, lane] : lanes_) {
      for (std::size_t i = lane.levels.size(); i > (nested_only ? level::nested : 0); --i) {
        const T* skipped = i <= lane.last_skipped.size() ? lane.last_skipped[i - 1] : nullptr;
        if (T* item = skipped != nullptr ? lane.levels[i - 1].after(*skipped) : lane.levels[i - 1].front()) return item;
      }
    }
    return nullptr;
  }
  /// Has `first_unskipped` go past the task that it has just returned. The task keeps its place in the queue.
  void skip(T& item) {
    Lane& lane = lane_for(item.priority());
    lane.last_skipped.resize(lane.levels.size());
    lane.last_skipped[item.level] = &item;
  }

  /// Visits from the first to run to the last, while `visitor` returns true. It must not change the queue.
  template <class Visit>
  void visit(bool nested_only, Visit visitor) const {
    for (const auto& [priority, lane] : lanes_) {
      for (std::size_t i = lane.levels.size(); i > (nested_only ? level::nested : 0); --i) {
        for (T& item : lane.levels[i - 1]) {
          if (!visitor(item)) return;
        }
      }
    }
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
    std::vector<T*> last_skipped;  // For each level. Empty until a task is skipped.
  };

  Lane& lane_for(std::int32_t priority) { return priority == 0 ? usual_ : lanes_[priority]; }

  std::map<std::int32_t, Lane, std::greater<>> lanes_;
  Lane& usual_ = lanes_[0];
  std::size_t size_ = 0;
  std::size_t nested_ = 0;
};

}  // namespace weft::detail
