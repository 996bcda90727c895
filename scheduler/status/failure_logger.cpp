#include "scheduler/status/failure_logger.hpp"

#include <fmt/core.h>

#include <utility>

#include "common/base/text.hpp"
#include "common/protocol/failure_chain.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr Duration period = std::chrono::minutes{1};
constexpr std::size_t max_records_per_period = 20;
constexpr std::size_t max_parents = 8;

std::string record_of(const FailureLog::Entry& entry) {
  std::string text = entry.message;
  if (text.find(passed_on_mark) != std::string::npos) return text;
  for (std::size_t i = 0; i < std::min(entry.parents.size(), max_parents); ++i)
    text += "\nsubmitted by task " + entry.parents[i].text;
  return entry.parents.size() > max_parents ? text + "\nand further tasks" : text;
}

}  // namespace

std::vector<std::string> FailureLogger::take_records(const FailureLog& failures, Time now, bool at_end) {
  std::vector<std::string> records;
  const auto tell_count = [&] {
    if (untold_ != 0)
      records.push_back(
          fmt::format("the log leaves out {} of tasks", counted(std::exchange(untold_, 0), "more error")));
  };
  if (now >= period_end_) {
    tell_count();
    logged_in_period_ = 0;
  }
  for (const FailureLog::Entry& entry : failures.entries()) {
    if (entry.number <= last_seen_) continue;
    untold_ += entry.number - last_seen_ - 1;
    last_seen_ = entry.number;
    if (logged_in_period_ == max_records_per_period) {
      ++untold_;
      continue;
    }
    if (logged_in_period_++ == 0) period_end_ = now + period;
    records.push_back(record_of(entry));
  }
  if (at_end) tell_count();
  return records;
}

}  // namespace weft::detail::scheduler
