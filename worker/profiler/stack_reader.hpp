#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "worker/profiler/thread_snapshot.hpp"

namespace weft::detail::profiler {

/// Reads memory for unwinding one snapshot. What the snapshot lacks is read as it is now, which is right for code and
/// usually for the outer frames, since those change seldom.
class StackReader {
 public:
  StackReader(const ThreadSnapshot& snapshot, const OwnMemory& memory) : snapshot_{snapshot}, memory_{memory} {}

  /// Empty if the address is not mapped.
  template <class T>
  [[nodiscard]] std::optional<T> read(std::uintptr_t address) {
    const auto is_in = [&](std::uintptr_t start, std::size_t size) {
      return size >= sizeof(T) && address - start <= size - sizeof(T);
    };
    T value;
    if (is_in(snapshot_.stack_start, snapshot_.stack_size)) {
      std::memcpy(&value, &snapshot_.stack[address - snapshot_.stack_start], sizeof value);
      return value;
    }
    if (!is_in(cache_start_, cache_size_)) cache_size_ = memory_.read(cache_start_ = address, cache_);
    if (cache_size_ < sizeof(T)) return std::nullopt;
    std::memcpy(&value, &cache_[address - cache_start_], sizeof value);
    return value;
  }

 private:
  const ThreadSnapshot& snapshot_;
  const OwnMemory& memory_;
  std::uintptr_t cache_start_ = 0;
  std::size_t cache_size_ = 0;
  std::array<unsigned char, 1024> cache_{};
};

}  // namespace weft::detail::profiler
