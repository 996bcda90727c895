#include "worker/supervisor/output_tail.hpp"

#include <algorithm>

namespace weft::detail::supervisor {
namespace {

constexpr Duration time_resolution = std::chrono::milliseconds{100};

}  // namespace

void OutputTail::add(std::string_view task, std::string_view text, Time now) {
  if (pieces_.empty() || pieces_.back().task != task || now - pieces_.back().at > time_resolution)
    pieces_.push_back({now, std::string{task}, {}});
  pieces_.back().text += text;
  bytes_ += text.size();
  if (pieces_.size() > max_pieces) drop_oldest(pieces_.front().text.size());
  if (bytes_ <= max_bytes) return;
  // Dropping half at a time keeps a flood from moving the whole tail for each line.
  while (bytes_ > max_bytes / 2) drop_oldest(bytes_ - max_bytes / 2);
}

// Drops from the oldest piece alone, and on to the end of a line if that leaves some of the piece.
void OutputTail::drop_oldest(std::size_t bytes) {
  std::string& text = pieces_.front().text;
  if (const std::size_t end = text.find('\n', bytes - 1); end < text.size() - 1) bytes = end + 1;
  bytes = std::min(bytes, text.size());
  bytes_ -= bytes;
  skipped_bytes_ += bytes;
  if (text.erase(0, bytes).empty()) pieces_.pop_front();
}

std::string_view StreamSeparator::before(int stream, std::string_view text) {
  if (text.empty()) return {};
  const bool interrupts = unfinished_stream_.value_or(stream) != stream;
  unfinished_stream_ = text.ends_with('\n') ? std::nullopt : std::optional{stream};
  return interrupts ? "\n" : "";
}

}  // namespace weft::detail::supervisor
