#include "scheduler/checkpoint/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <set>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/shell.hpp"
#include "scheduler/checkpoint/io_threads.hpp"

namespace weft::detail::checkpoint {
namespace {

// Batches are limited so that answers are published and commits are made even during a million lookups.
constexpr std::size_t max_batch_size = 2048;
constexpr std::size_t prefetch_distance = 8;
// How long the destructor waits for writes, first with value files and then without.
constexpr Duration close_timeout = std::chrono::minutes{2};

}  // namespace

Store::Store(const std::string& file, std::function<void()> wake) : io_{std::make_unique<IoThreads>(std::move(wake))} {
  const Paths paths{file};
  file_ = paths.file;
  std::deque<std::pair<Key, Row>> prefetched;
  const auto add_record = [&](const Record& record) {
    index_.prefetch(record.key);
    prefetched.emplace_back(record.key, record.row);
    if (prefetched.size() < prefetch_distance) return;
    index_.add(prefetched.front().first, prefetched.front().second);
    prefetched.pop_front();
  };
  const auto add_notes = [&](LabelNotes notes) { had_labels_ |= !known_notes_.add(std::move(notes)).labels.empty(); };
  IoThreads::Summary summary = io_->open(paths, add_record, add_notes);
  for (const auto& [key, row] : prefetched) index_.add(key, row);
  sources_ = std::move(summary.sources);
  last_row_ = summary.last_row;
}

Store::~Store() {
  if (!io_->flush(close_timeout)) {
    io_->cancel_file_writes();
    io_->flush(close_timeout);
  }
  for (const std::string& warning : take_answers().warnings) log::warning("{}", warning);
  if (const Stats last = stats(); last.dropped + last.unwritten > 0) {
    log::error("the checkpoint lacks {} of this run, which the next run will compute again: {}",
               counted(last.dropped + last.unwritten, "result"),
               last.problem.empty() ? "its disk did not answer in time." : last.problem);
  }
}

void Store::set_build(const std::string& build) {
  if (build == build_) return;
  build_ = build;
  layouts_.clear();
  current_sources_.clear();
  warned_of_reuse_ = false;
}

std::string Store::check_layouts(Layouts layouts) {
  layouts_ = std::move(layouts);
  std::set<std::string> names;
  std::vector<std::string> changes;
  for (const auto& [id, source] : sources_) {
    const auto now = layouts_.find(source.function);
    if (now == layouts_.end() || source.layout.empty() || now->second == source.layout) continue;
    if (!names.insert(shell_word(source.name)).second) continue;
    changes.push_back(fmt::format("{} was {} and is now {}", source.name, shortened(source.layout, 300),
                                  shortened(now->second, 300)));
  }
  if (changes.empty()) return "";
  return fmt::format(
      "the checkpoint {} holds results of functions whose types have changed: {}. Drop the old ones with `weft "
      "checkpoint {} --forget {}` while no scheduler uses it, or keep them and give the function a new name, as in "
      "WEFT_TASK(f, \"f.v2\").",
      file_, joined(changes, "; "), shell_word(file_), joined({names.begin(), names.end()}, " --forget "));
}

std::uint32_t Store::source_for(FunctionId function, const NameOf& name_of, RequestBatch& batch) {
  const auto [current, is_new] = current_sources_.try_emplace(function);
  if (!is_new) return current->second;
  const auto known = std::ranges::find_if(
      sources_, [&](const auto& entry) { return entry.second.function == function && entry.second.build == build_; });
  if (known != sources_.end()) return current->second = known->first;

  const std::uint32_t id = sources_.empty() ? 1 : sources_.rbegin()->first + 1;
  const auto layout = layouts_.find(function);
  batch.new_sources[id] =
      sources_[id] = {function, name_of(function), layout != layouts_.end() ? layout->second : "", build_};
  return current->second = id;
}

void Store::submit(scheduler::CheckpointRequests orders, const NameOf& name_of) {
  RequestBatch batch;
  const auto submit_if_at_least = [&](std::size_t min_size) {
    if (batch.size() >= min_size) io_->submit(std::exchange(batch, {}));
  };
  batch.notes = known_notes_.add(std::move(orders.label_notes));
  batch.saves.reserve(std::min(orders.saves.size(), max_batch_size));
  for (std::size_t i = 0; i < orders.saves.size(); ++i) {
    if (i + prefetch_distance < orders.saves.size()) index_.prefetch(orders.saves[i + prefetch_distance].key);
    scheduler::CheckpointRequests::Save& save = orders.saves[i];
    if (last_row_ == std::numeric_limits<Row>::max()) {
      if (save.large) answers_.saves.push_back({save.key, false});
      if (std::exchange(warned_of_limit_, true)) continue;
      answers_.warnings.push_back(fmt::format(
          "RESULTS ARE NOT BEING SAVED: the checkpoint {} has taken {} results, the most that one can. Start another.",
          file_, last_row_));
      continue;
    }
    const std::uint32_t source = source_for(save.function, name_of, batch);
    Record record{.row = ++last_row_, .source = source, .key = save.key, .size = save.value.size()};
    record.value = std::move(save.value);
    batch.saves.push_back({std::move(record), index_.find(save.key), save.large});
    index_.add(save.key, last_row_);
    submit_if_at_least(max_batch_size);
  }
  for (std::size_t i = 0; i < orders.lookups.size(); ++i) {
    if (i + prefetch_distance < orders.lookups.size()) index_.prefetch(orders.lookups[i + prefetch_distance]);
    const Key key = orders.lookups[i];
    if (std::vector<Row> rows = index_.find(key); rows.empty())
      answers_.lookups.push_back({key});
    else
      batch.lookups.push_back({key, std::move(rows)});
    submit_if_at_least(max_batch_size);
  }
  for (const scheduler::CheckpointRequests::Load& load : orders.loads)
    batch.loads.push_back({load, index_.find(load.key)});
  submit_if_at_least(1);
}

Answers Store::take_answers() {
  Answers answers = io_->take_answers();
  for (const Answers::Lookup& lookup : answers.lookups) {
    if (warned_of_reuse_) break;
    const auto source = sources_.find(lookup.source);
    warned_of_reuse_ = source != sources_.end() && source->second.build != build_;
    if (warned_of_reuse_) answers.warnings.push_back(describe_reuse(source->second));
  }
  answers.take_from(answers_);
  return answers;
}

std::string Store::describe_reuse(const Source& source) const {
  return fmt::format(
      "results made by another build of this program are reused from the checkpoint {}, the first of them from {}. If "
      "a function now computes something else, drop its results and its callers' with `weft checkpoint {} --forget "
      "NAME`.",
      file_, source.name, shell_word(file_));
}

bool Store::flush(Duration timeout) { return io_->flush(timeout); }

std::future<void> Store::begin_flush() { return io_->begin_flush(); }

bool Store::is_behind() { return io_->is_behind_then_wake(); }

Stats Store::stats() const { return io_->stats(); }

}  // namespace weft::detail::checkpoint
