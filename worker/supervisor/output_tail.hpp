#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

namespace weft::detail::supervisor {

/// The most recent output of one worker, which has not been sent to the dashboard yet.
class OutputTail {
 public:
  static constexpr std::size_t max_bytes = std::size_t{16} << 10;
  static constexpr std::size_t max_pieces = 128;

  /// What one writer wrote at about one time.
  struct Piece {
    Time at;
    std::string task;  ///< Empty if the writer is not known.
    std::string text;
  };

  /// Drops the oldest output that no longer fits.
  void add(std::string_view task, std::string_view text, Time now);

  [[nodiscard]] const std::deque<Piece>& pieces() const { return pieces_; }
  [[nodiscard]] std::size_t skipped_bytes() const { return skipped_bytes_; }

 private:
  void drop_oldest(std::size_t bytes);

  std::deque<Piece> pieces_;
  std::size_t bytes_ = 0;
  std::size_t skipped_bytes_ = 0;
};

/// Keeps one stream of a worker from continuing a line of the other in its tail. Each stream has its own pipe and
/// reader, so even whole lines that were printed in turn may arrive in the middle of each other.
class StreamSeparator {
 public:
  /// Returns what must go before this text from this stream: a line end, or nothing.
  [[nodiscard]] std::string_view before(int stream, std::string_view text);

 private:
  std::optional<int> unfinished_stream_;
};

}  // namespace weft::detail::supervisor
