#pragma once

#include <deque>
#include <vector>

#include "common/base/ids.hpp"
#include "common/base/time.hpp"

namespace weft::detail {

/// A large value on its way to workers. Each copy serves only a few at a time, and the rest stand in line, so the
/// number of copies multiplies instead of one worker's link carrying them all.
struct Spread {
  static constexpr std::size_t readers_per_copy = 2;

  /// For one transfer over a slow network.
  static Duration time_limit(std::uint64_t bytes) { return from_seconds(1 + static_cast<double>(bytes) / 50e6); }

  struct Reader {
    PeerId id;
    PeerId source;
    Time expires;  ///< Its task may have gone before it fetched anything, and nobody reports that.
  };

  std::vector<Reader> readers;
  std::deque<PeerId> line;
};

}  // namespace weft::detail
