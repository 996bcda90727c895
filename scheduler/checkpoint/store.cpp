#include "scheduler/checkpoint/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <set>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/shell.hpp"
#include "scheduler/checkpoint/clerk.hpp"

namespace weft::detail::checkpoint {
namespace {

// So that answers flow, and commits get their turn, during a million lookups.
constexpr std::size_t max_errands_at_once = 2048;
constexpr std::size_t keys_ahead = 8;
constexpr Duration patience_at_the_end = std::chrono::minutes{2};

}  // namespace

Store::Store(const std::string& file, std::function<void()> wake) : clerk_{std::make_unique<Clerk>(std::move(wake))} {
  const Paths paths{file};
  file_ = paths.file;
  std::deque<std::pair<Key, Row>> fetching;
  Clerk::Stock stock = clerk_->open(paths, [&](const Record& record) {
    index_.prefetch(record.key);
    fetching.emplace_back(record.key, record.row);
    if (fetching.size() < keys_ahead) return;
    index_.add(fetching.front().first, fetching.front().second);
    fetching.pop_front();
  });
  for (const auto& [key, row] : fetching) index_.add(key, row);
  sources_ = std::move(stock.sources);
  last_row_ = stock.last_row;
}

Store::~Store() {
  if (!clerk_->flush(patience_at_the_end)) {
    clerk_->give_up_files();
    clerk_->flush(patience_at_the_end);
  }
  for (const std::string& warning : take_answers().warnings) log::warning("{}", warning);
  if (const Figures last = figures(); last.dropped + last.unwritten > 0) {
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
  told_of_reuse_ = false;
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

std::uint32_t Store::source_for(FunctionId function, const NameOf& name_of, Errands& errands) {
  const auto [current, is_new] = current_sources_.try_emplace(function);
  if (!is_new) return current->second;
  const auto known = std::ranges::find_if(
      sources_, [&](const auto& entry) { return entry.second.function == function && entry.second.build == build_; });
  if (known != sources_.end()) return current->second = known->first;

  const std::uint32_t id = sources_.empty() ? 1 : sources_.rbegin()->first + 1;
  const auto layout = layouts_.find(function);
  errands.new_sources[id] =
      sources_[id] = {function, name_of(function), layout != layouts_.end() ? layout->second : "", build_};
  return current->second = id;
}

void Store::submit(ArchiveOrders orders, const NameOf& name_of) {
  Errands errands;
  const auto hand_over = [&](std::size_t least) {
    if (errands.size() >= least) clerk_->take(std::exchange(errands, {}));
  };
  errands.saves.reserve(std::min(orders.saves.size(), max_errands_at_once));
  for (std::size_t i = 0; i < orders.saves.size(); ++i) {
    if (i + keys_ahead < orders.saves.size()) index_.prefetch(orders.saves[i + keys_ahead].key);
    ArchiveOrders::Save& save = orders.saves[i];
    if (last_row_ == std::numeric_limits<Row>::max()) {
      if (save.large) answers_.saves.push_back({save.key, false});
      if (std::exchange(told_of_limit_, true)) continue;
      answers_.warnings.push_back(fmt::format(
          "RESULTS ARE NOT BEING SAVED: the checkpoint {} has taken {} results, the most that one can. Start another.",
          file_, last_row_));
      continue;
    }
    const std::uint32_t source = source_for(save.function, name_of, errands);
    Record record{.row = ++last_row_, .source = source, .key = save.key, .size = save.value.size()};
    record.value = std::move(save.value);
    errands.saves.push_back({std::move(record), index_.find(save.key), save.large});
    index_.add(save.key, last_row_);
    hand_over(max_errands_at_once);
  }
  for (std::size_t i = 0; i < orders.lookups.size(); ++i) {
    if (i + keys_ahead < orders.lookups.size()) index_.prefetch(orders.lookups[i + keys_ahead]);
    const Key key = orders.lookups[i];
    if (std::vector<Row> rows = index_.find(key); rows.empty())
      answers_.lookups.push_back({key});
    else
      errands.lookups.push_back({key, std::move(rows)});
    hand_over(max_errands_at_once);
  }
  for (const ArchiveOrders::Load& load : orders.loads) errands.loads.push_back({load, index_.find(load.key)});
  hand_over(1);
}

Answers Store::take_answers() {
  Answers answers = clerk_->take_answers();
  for (const Answers::Lookup& lookup : answers.lookups) {
    if (told_of_reuse_) break;
    const auto source = sources_.find(lookup.source);
    told_of_reuse_ = source != sources_.end() && source->second.build != build_;
    if (told_of_reuse_) answers.warnings.push_back(describe_reuse(source->second));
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

bool Store::flush(Duration limit) { return clerk_->flush(limit); }

bool Store::is_behind() { return clerk_->await_if_behind(); }

Figures Store::figures() const { return clerk_->figures(); }

}  // namespace weft::detail::checkpoint
