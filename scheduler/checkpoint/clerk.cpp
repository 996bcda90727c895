#include "scheduler/checkpoint/clerk.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::checkpoint {
namespace {

using namespace std::chrono_literals;

// With the commit itself, this keeps what a kill can lose well under a second.
constexpr Duration commit_interval = 200ms;
constexpr Duration retry_interval = 2s;
constexpr Duration warning_interval = 10min;
constexpr std::uint64_t commit_at_bytes = std::uint64_t{8} << 20;
constexpr std::uint64_t behind_at_bytes = std::uint64_t{24} << 20;
// While commits fail, this much waits in memory for better times.
constexpr std::uint64_t max_held_bytes = std::uint64_t{64} << 20;
constexpr std::size_t max_file_threads = 4;

// The core bounds the large values that are on their way.
std::uint64_t weight_of(const Record& record) { return sizeof record + (record.has_file() ? 0 : record.size); }

}  // namespace

Clerk::Clerk(std::function<void()> wake) : wake_{std::move(wake)}, commit_timer_{loop_, [this] { carry_on(); }} {
  loop_.start_thread("weft-checkpoint");
}

Clerk::~Clerk() {
  giving_up_ = true;
  loop_.stop();
  file_threads_.clear();
}

// On its own thread, like every write, since that takes no signals: past `ulimit -f`, SIGXFSZ would end the process.
Clerk::Stock Clerk::open(const Paths& paths, const std::function<void(const Record&)>& visit) {
  const auto opening = std::make_shared<std::packaged_task<Stock()>>([&] {
    Vault& vault = vault_.emplace(paths);
    const std::vector<Row> missing = vault.take_stock(visit);
    for (const Row row : missing) damaged_[row] = false;
    if (!missing.empty()) {
      answers_.warnings.push_back(
          fmt::format("the checkpoint {} is damaged: {} in {} cannot be found, and will be computed again. Keep that "
                      "folder with the checkpoint, and out of the reach of purges.",
                      paths.file, counted(missing.size(), "large result"), paths.values));
    }
    if (const std::vector<std::string> others = vault.files().leftovers(); !others.empty()) {
      answers_.warnings.push_back(fmt::format(
          "an earlier checkpoint of the same name has left {}. Nothing uses it: remove it, unless you have kept that "
          "checkpoint.",
          shortened(joined(others), 1000)));
    }
    publish();
    return Stock{vault.tables().sources(), vault.tables().last_row()};
  });
  std::future<Stock> stock = opening->get_future();
  loop_.post([opening] { (*opening)(); });
  return stock.get();
}

void Clerk::take(Errands errands) {
  std::uint64_t weight = 0;
  for (const Errands::Save& save : errands.saves) weight += weight_of(save.record);
  backlog_bytes_ += weight;
  unwritten_ += errands.saves.size();
  loop_.post([this, errands = std::move(errands)]() mutable { run(errands); });
}

Answers Clerk::take_answers() {
  const std::lock_guard lock{mutex_};
  return std::exchange(published_, {});
}

bool Clerk::flush(Duration limit) {
  const auto flushed = std::make_shared<std::promise<void>>();
  const std::future<void> done = flushed->get_future();
  loop_.post([this, flushed] {
    flushes_.push_back(flushed);
    carry_on();
  });
  return done.wait_for(limit) == std::future_status::ready;
}

bool Clerk::is_behind() const { return backlog_bytes_ > behind_at_bytes && !failing_; }

bool Clerk::await_if_behind() {
  if (!is_behind()) return false;
  awaited_ = true;
  return is_behind();  // It may have caught up without seeing the flag.
}

Figures Clerk::figures() const {
  const std::lock_guard lock{mutex_};
  Figures figures = figures_;
  figures.unwritten = unwritten_;
  return figures;
}

void Clerk::run(Errands& errands) {
  new_sources_.merge(errands.new_sources);
  for (Errands::Save& errand : errands.saves) save(errand);
  for (const Errands::Lookup& errand : errands.lookups) {
    Answers::Lookup& answer = answers_.lookups.emplace_back(Answers::Lookup{errand.key});
    if (std::optional<Record> record = find(errand.key, errand.rows, small_value_limit)) {
      answer.found = Archived{record->size};
      if (record->size <= small_value_limit) answer.found->value = std::move(record->value);
      answer.source = record->source;
    }
  }
  for (const Errands::Load& errand : errands.loads) load(errand);
  carry_on();
}

void Clerk::save(Errands::Save& errand) {
  Record& record = errand.record;
  const bool wants_answer = errand.wants_answer;
  if (find(record.key, errand.earlier, small_value_limit)) {
    if (wants_answer) answers_.saves.push_back({record.key, true});
    return settle(record);
  }
  if (closed_to_writes_ || (failing_ && ready_bytes_ > max_held_bytes)) return drop(record, wants_answer);
  replace_damaged(record.key, errand.earlier);
  if (!record.has_file()) {
    record.seal();
    return accept(std::move(record), wants_answer);
  }

  writing_[record.row] = record;
  use_file_thread([this, record, wants_answer]() mutable -> std::function<void()> {
    std::optional<Trouble> trouble;
    try {
      record.seal();
      vault_->write_file(record, giving_up_);
    } catch (const Trouble& caught) {
      trouble = caught;
    }
    record.value = {};
    return [this, record, wants_answer, trouble] {
      writing_.erase(record.row);
      if (trouble) note_trouble(*trouble);
      trouble || closed_to_writes_ ? drop(record, wants_answer) : accept(record, wants_answer);
    };
  });
}

void Clerk::accept(Record record, bool wants_answer) {
  if (wants_answer) answers_.saves.push_back({record.key, true});
  ready_bytes_ += weight_of(record);
  const bool is_last = ready_.empty() || ready_.back().row < record.row;
  const auto place = is_last ? ready_.end() : std::ranges::lower_bound(ready_, record.row, {}, &Record::row);
  ready_.insert(place, std::move(record));
}

void Clerk::drop(const Record& record, bool wants_answer) {
  if (wants_answer) answers_.saves.push_back({record.key, false});
  ++dropped_;
  settle(record);
}

void Clerk::settle(const Record& record) {
  backlog_bytes_ -= weight_of(record);
  --unwritten_;
}

void Clerk::load(const Errands::Load& errand) {
  std::optional<Record> record = find(errand.order.key, errand.rows, smallest_file);
  if (!record) return answers_.loads.push_back({errand.order, std::nullopt});
  if (record->value.size() == record->size) return answers_.loads.push_back({errand.order, std::move(record->value)});
  use_file_thread([this, record = *record, order = errand.order]() -> std::function<void()> {
    std::optional<Value> value;
    std::string failure;
    try {
      value = vault_->files().read(record);
    } catch (const std::exception& caught) {
      failure = caught.what();
    }
    return [this, row = record.row, order, value, failure] {
      if (!failure.empty())
        warn_rarely(next_damage_warning_, "a result is computed again, since it could not be loaded: " + failure);
      else if (!value)
        note_damage(row);
      answers_.loads.push_back({order, value});
    };
  });
}

const Record* Clerk::find_unwritten(Row row) const {
  if (const auto found = writing_.find(row); found != writing_.end()) return &found->second;
  const auto found = std::ranges::lower_bound(ready_, row, {}, &Record::row);
  return found != ready_.end() && found->row == row ? &*found : nullptr;
}

// A value that comes with the record has been checked.
std::optional<Record> Clerk::find(const Key& key, const std::vector<Row>& rows, std::uint64_t value_limit) {
  for (const Row row : rows) {
    if (damaged_.contains(row)) continue;
    if (const Record* unwritten = find_unwritten(row)) {
      if (unwritten->key == key) return *unwritten;
      continue;
    }
    try {
      std::optional<Record> record = vault_->tables().find(row, value_limit);
      if (!record || record->key != key) continue;
      if (record->has_file() || record->size > value_limit || record->matches(record->value)) return record;
      note_damage(row);
    } catch (const Trouble& trouble) {
      note_trouble(trouble);
    }
  }
  return std::nullopt;
}

void Clerk::replace_damaged(const Key& key, const std::vector<Row>& rows) {
  for (const Row row : rows) {
    const auto damaged = damaged_.find(row);
    if (damaged == damaged_.end() || damaged->second) continue;
    try {
      std::optional<Record> record = vault_->tables().find(row, 0);
      if (!record || record->key != key || !vault_->tables().sources().contains(record->source)) continue;
      damaged->second = true;
      replaced_.push_back(std::move(*record));
    } catch (const Trouble& trouble) {
      note_trouble(trouble);
    }
  }
}

void Clerk::use_file_thread(std::function<std::function<void()>()> work) {
  auto thread = std::ranges::min_element(file_threads_, {}, &FileThread::jobs);
  if (thread == file_threads_.end() || (thread->jobs > 0 && file_threads_.size() < max_file_threads)) {
    thread = file_threads_.emplace(file_threads_.end());
    thread->loop.start_thread("weft-values");
  }
  ++thread->jobs;
  thread->loop.post([this, thread, work = std::move(work)] {
    loop_.post([this, thread, afterwards = work()] {
      --thread->jobs;
      afterwards();
      carry_on();
    });
  });
}

// Follows every event. A lone result is committed at once, and a stream of them in batches.
void Clerk::carry_on() {
  publish();  // Tasks wait for these, and a commit takes a while.
  const bool is_urgent = !flushes_.empty() || (ready_bytes_ > commit_at_bytes && !failing_);
  if (!ready_.empty() && (is_urgent || Clock::now() >= next_commit_)) {
    commit();
    publish();
  }
  if (!ready_.empty()) commit_timer_.set(next_commit_);
  if (!writing_.empty()) return;
  for (const auto& flushed : std::exchange(flushes_, {})) flushed->set_value();
}

void Clerk::commit() {
  const Time start = Clock::now();
  try {
    if (!closed_to_writes_) vault_->commit(ready_, replaced_, new_sources_);
  } catch (const Trouble& trouble) {
    failing_ = true;
    next_commit_ = Clock::now() + retry_interval;
    owes_all_clear_ |= start >= next_trouble_warning_;
    note_trouble(trouble);
    if (!closed_to_writes_) return;
  }
  for (const Record& record : ready_) closed_to_writes_ ? drop(record, false) : settle(record);
  ready_.clear();
  replaced_.clear();
  ready_bytes_ = 0;
  next_commit_ = start + commit_interval;
  failing_ = false;
  if (!closed_to_writes_ && std::exchange(owes_all_clear_, false)) {
    answers_.warnings.push_back(fmt::format("the checkpoint {} can be written again. It has missed {}.",
                                            vault_->paths().file,
                                            dropped_ == 0 ? "nothing" : counted(dropped_, "result")));
  }
}

void Clerk::note_damage(Row row) {
  damaged_.try_emplace(row, false);
  warn_rarely(next_damage_warning_,
              fmt::format("the checkpoint {0} is damaged: result {1} does not match its checksum. It is computed "
                          "again, as is any other such. `weft checkpoint {0} --check` counts them.",
                          vault_->paths().file, row));
}

void Clerk::note_trouble(const Trouble& trouble) {
  if (!closed_to_writes_) trouble_ = trouble.what();
  if (trouble.kind != Trouble::Kind::passing && !std::exchange(closed_to_writes_, true)) next_trouble_warning_ = {};
  warn_rarely(next_trouble_warning_,
              fmt::format("RESULTS ARE NOT BEING SAVED: {} The run goes on{}.", trouble_,
                          closed_to_writes_ ? " without saving" : ", and saves again as soon as it can"));
}

void Clerk::warn_rarely(Time& next, const std::string& text) {
  if (Clock::now() < next) return;
  next = Clock::now() + warning_interval;
  answers_.warnings.push_back(text);
}

void Clerk::publish() {
  bool has_news = false;
  {
    const std::lock_guard lock{mutex_};
    has_news = published_.take_from(answers_);
    Figures figures{.dropped = dropped_};
    for (const auto& [id, source] : vault_->tables().sources()) {
      figures.results += source.results;
      figures.bytes += source.bytes;
    }
    if (failing_ || closed_to_writes_ || dropped_ > 0) figures.problem = trouble_;
    figures_ = std::move(figures);
  }
  if (has_news || (awaited_ && !is_behind() && awaited_.exchange(false))) wake_();
}

}  // namespace weft::detail::checkpoint
