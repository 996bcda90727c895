#pragma once

#include <vector>

#include <weft/future.hpp>

namespace weft {

namespace detail {
WEFT_API void show_progress(FutureList futures);
}

/// Waits until all the futures are done, and shows on standard error how far they are: as a bar on a terminal, and
/// otherwise as plain lines that grow rarer, down to one in five minutes. It fetches no large value, and counts the
/// tasks' errors without throwing them.
///
///     const std::vector<weft::Future<int>> futures = client.map(align, samples);
///     weft::progress(futures);
template <class T>
void progress(const std::vector<Future<T>>& futures) {
  detail::show_progress(detail::states_of(futures));
}

}  // namespace weft
