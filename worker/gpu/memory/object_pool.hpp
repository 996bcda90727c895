#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace weft::detail::gpu {

/// A pool of objects that are costly to create. It grows to the largest number that were ever in use at once.
/// Thread-safe.
template <class T>
class ObjectPool {
  struct ReturnToPool {
    ObjectPool* pool;
    void operator()(T* item) const {
      const std::lock_guard lock{pool->mutex_};
      pool->idle_.emplace_back(item);
    }
  };

 public:
  /// Owns an object temporarily, and returns it to the pool on destruction.
  using Lease = std::unique_ptr<T, ReturnToPool>;

  explicit ObjectPool(std::function<T()> make) : make_{std::move(make)} {}

  [[nodiscard]] Lease acquire() {
    std::unique_lock lock{mutex_};
    if (idle_.empty()) {
      lock.unlock();
      return Lease{new T{make_()}, {this}};
    }
    Lease lease{idle_.back().release(), {this}};
    idle_.pop_back();
    return lease;
  }

 private:
  std::function<T()> make_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace weft::detail::gpu
