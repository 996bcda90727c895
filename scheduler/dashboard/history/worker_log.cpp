#include "scheduler/dashboard/history/worker_log.hpp"

#include <algorithm>
#include <utility>

#include "scheduler/dashboard/history/terminal_text.hpp"

namespace weft::detail::dashboard {
namespace {

std::size_t overhead_of(const WorkerLog::Entry& entry) { return sizeof entry + entry.task.size(); }

/// Removes the first `size` bytes of `text`, or all if it has fewer, and returns them.
std::string_view take(std::string_view& text, std::size_t size) {
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(taken.size());
  return taken;
}

}  // namespace

void WorkerLog::append(std::string_view text, std::string_view task, double at, std::uint64_t& last_id) {
  if (!text.empty() && !entries_.empty() && entries_.back().is_unfinished()) {
    Entry line = pop_newest();
    line.text += take(text, std::min(text.find('\n'), text.size()) + 1);
    line.at = at;
    if (line.task != task) line.task.clear();
    push(std::move(line), last_id);
  }
  const std::string_view lines = take(text, text.rfind('\n') + 1);
  for (const std::string_view part : {lines, text}) {
    if (!part.empty()) push({.at = at, .task = std::string{task}, .text = std::string{part}}, last_id);
  }
}

void WorkerLog::note(std::string_view line, double at, std::uint64_t& last_id) {
  if (!entries_.empty() && entries_.back().is_unfinished()) append("\n", {}, entries_.back().at, last_id);
  push({.at = at, .task = {}, .text = std::string{line} + '\n', .noted = std::time(nullptr)}, last_id);
}

void WorkerLog::push(Entry entry, std::uint64_t& last_id) {
  drop_overwritten(entry.text);
  entry.id = ++last_id;
  // Output is dated by its age, and may arrive late. Readers sort by time, which must not reorder a worker's lines.
  if (!entries_.empty()) entry.at = std::max(entry.at, entries_.back().at);
  text_bytes_ += entry.text.size();
  overhead_bytes_ += overhead_of(entry);
  entries_.push_back(std::move(entry));
  trim();
}

WorkerLog::Entry WorkerLog::pop_newest() {
  Entry entry = std::move(entries_.back());
  entries_.pop_back();
  text_bytes_ -= entry.text.size();
  overhead_bytes_ -= overhead_of(entry);
  return entry;
}

// Text is cut at the end of a line, unless that would drop over half of the log.
void WorkerLog::trim() {
  while (text_bytes_ > max_text_bytes || overhead_bytes_ > max_overhead_bytes) {
    Entry& oldest = entries_.front();
    std::size_t cut = oldest.text.size();
    if (overhead_bytes_ <= max_overhead_bytes) {
      const std::size_t excess = text_bytes_ - max_text_bytes;
      const std::size_t line_end = oldest.text.find('\n', excess - 1);
      cut = std::min(cut, line_end < excess + max_text_bytes / 2 ? line_end + 1 : excess);
    }
    last_dropped_ = oldest.id;
    text_bytes_ -= cut;
    if (cut < oldest.text.size()) {
      oldest.text.erase(0, cut).shrink_to_fit();
    } else {
      overhead_bytes_ -= overhead_of(oldest);
      entries_.pop_front();
    }
  }
}

}  // namespace weft::detail::dashboard
