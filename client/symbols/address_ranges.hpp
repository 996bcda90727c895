#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

namespace weft::detail {

/// Finds the range that contains an address, among ranges that do not overlap. Of several with the same start, it
/// finds the first that was given.
template <class T>
class AddressRanges {
 public:
  struct Range {
    std::uint64_t start;
    std::uint64_t end;
    T value;
  };

  AddressRanges() = default;
  explicit AddressRanges(std::vector<Range> ranges) : ranges_{std::move(ranges)} {
    std::ranges::stable_sort(ranges_, {}, &Range::start);
    ranges_.erase(std::unique(ranges_.begin(), ranges_.end(), [](auto& a, auto& b) { return a.start == b.start; }),
                  ranges_.end());
  }

  /// Null if there is none.
  [[nodiscard]] const Range* find(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    return after != ranges_.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
  }

 private:
  std::vector<Range> ranges_;
};

}  // namespace weft::detail
