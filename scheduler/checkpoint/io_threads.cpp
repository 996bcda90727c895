#include "scheduler/checkpoint/io_threads.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::checkpoint {
namespace {

using namespace std::chrono_literals;

// Even with the time of the commit itself, a killed run loses well under a second of results.
constexpr Duration commit_interval = 200ms;
constexpr Duration retry_interval = 2s;
constexpr Duration warning_interval = 10min;
constexpr std::uint64_t commit_threshold_bytes = std::uint64_t{8} << 20;
constexpr std::uint64_t behind_threshold_bytes = std::uint64_t{24} << 20;
// While commits fail, up to this many bytes of results are kept in memory for a retry. Later results are dropped.
constexpr std::uint64_t max_retained_bytes = std::uint64_t{64} << 20;
constexpr std::size_t max_file_threads = 4;

// A value with a file of its own is not counted, because SchedulerCore already limits how many of those are in flight.
std::uint64_t backlog_bytes_of(const Record& record) { return sizeof record + (record.has_file() ? 0 : record.size); }

std::uint64_t backlog_bytes_of(const LabelNotes& notes) {
  std::uint64_t bytes = notes.links.size() * sizeof(LabelNotes::Link);
  for (const LabelNotes::Label& label : notes.labels) bytes += sizeof label + label.text.size();
  return bytes;
}

}  // namespace

IoThreads::IoThreads(std::function<void()> wake) : wake_{std::move(wake)}, commit_timer_{loop_, [this] { advance(); }} {
  loop_.start_thread("weft-checkpoint");
}

IoThreads::~IoThreads() {
  file_writes_cancelled_ = true;
  loop_.stop();
  file_threads_.clear();
}

// Opening may write, so like every write it runs on a thread that blocks signals. Otherwise a write past `ulimit -f`
// would end the process with SIGXFSZ.
IoThreads::Summary IoThreads::open(const Paths& paths, const std::function<void(const Record&)>& visit,
                                   const std::function<void(LabelNotes)>& visit_notes) {
  const auto opening = std::make_shared<std::packaged_task<Summary()>>([&] {
    Database& database = database_.emplace(paths);
    const std::vector<Row> missing = database.scan_and_clean(visit);
    database.tables().scan_notes(visit_notes);
    for (const Row row : missing) damaged_[row] = false;
    if (!missing.empty()) {
      answers_.warnings.push_back(
          fmt::format("the checkpoint {} is damaged: {} in {} cannot be found, and will be computed again. Keep that "
                      "folder with the checkpoint, and out of the reach of purges.",
                      paths.file, counted(missing.size(), "large result"), paths.values));
    }
    if (const std::vector<std::string> others = database.files().leftovers(); !others.empty()) {
      answers_.warnings.push_back(fmt::format(
          "an earlier checkpoint of the same name has left {}. Nothing uses it: remove it, unless you have kept that "
          "checkpoint.",
          shortened(joined(others), 1000)));
    }
    publish();
    return Summary{database.tables().sources(), database.tables().last_row()};
  });
  std::future<Summary> summary = opening->get_future();
  loop_.post([opening] { (*opening)(); });
  return summary.get();
}

void IoThreads::submit(RequestBatch batch) {
  std::uint64_t bytes = backlog_bytes_of(batch.notes);
  for (const RequestBatch::Save& save : batch.saves) bytes += backlog_bytes_of(save.record);
  backlog_bytes_ += bytes;
  unwritten_ += batch.saves.size();
  loop_.post([this, batch = std::move(batch)]() mutable { run(batch); });
}

Answers IoThreads::take_answers() {
  const std::lock_guard lock{mutex_};
  return std::exchange(published_, {});
}

bool IoThreads::flush(Duration timeout) { return begin_flush().wait_for(timeout) == std::future_status::ready; }

std::future<void> IoThreads::begin_flush() {
  const auto flushed = std::make_shared<std::promise<void>>();
  std::future<void> done = flushed->get_future();
  loop_.post([this, flushed] {
    flushes_.push_back(flushed);
    advance();
  });
  return done;
}

bool IoThreads::is_behind() const { return backlog_bytes_ > behind_threshold_bytes && !failing_; }

bool IoThreads::is_behind_then_wake() {
  if (!is_behind()) return false;
  wake_when_caught_up_ = true;
  return is_behind();  // The database thread may have caught up before the flag was set.
}

Stats IoThreads::stats() const {
  const std::lock_guard lock{mutex_};
  Stats stats = stats_;
  stats.unwritten = unwritten_;
  return stats;
}

void IoThreads::run(RequestBatch& batch) {
  new_sources_.merge(batch.new_sources);
  add_notes(batch.notes);
  for (RequestBatch::Save& request : batch.saves) save(request);
  for (const RequestBatch::Lookup& request : batch.lookups) {
    Answers::Lookup& answer = answers_.lookups.emplace_back(Answers::Lookup{request.key});
    if (std::optional<Record> record = find(request.key, request.rows, small_value_limit)) {
      answer.found = scheduler::CheckpointHit{record->size};
      if (record->size <= small_value_limit) answer.found->value = std::move(record->value);
      answer.source = record->source;
    }
  }
  for (const RequestBatch::Load& request : batch.loads) load(request);
  advance();
}

// Notes are dropped only while results are. The next run that submits their calls makes them again.
void IoThreads::add_notes(LabelNotes& notes) {
  const std::uint64_t bytes = backlog_bytes_of(notes);
  if (is_dropping()) {
    backlog_bytes_ -= bytes;
    return;
  }
  ready_bytes_ += bytes;
  ready_notes_.take_from(notes);
}

bool IoThreads::is_dropping() const { return read_only_ || (failing_ && ready_bytes_ > max_retained_bytes); }

void IoThreads::save(RequestBatch::Save& request) {
  Record& record = request.record;
  const bool wants_answer = request.wants_answer;
  if (find(record.key, request.earlier, small_value_limit)) {
    if (wants_answer) answers_.saves.push_back({record.key, true});
    return remove_from_backlog(record);
  }
  if (is_dropping()) return drop(record, wants_answer);
  replace_damaged(record.key, request.earlier);
  if (!record.has_file()) {
    record.compute_checksum();
    return accept(std::move(record), wants_answer);
  }

  writing_[record.row] = record;
  run_on_file_thread([this, record, wants_answer]() mutable -> std::function<void()> {
    std::optional<StorageError> error;
    try {
      record.compute_checksum();
      database_->write_file(record, file_writes_cancelled_);
    } catch (const StorageError& caught) {
      error = caught;
    }
    record.value = {};
    return [this, record, wants_answer, error] {
      writing_.erase(record.row);
      if (error) note_error(*error);
      error || read_only_ ? drop(record, wants_answer) : accept(record, wants_answer);
    };
  });
}

void IoThreads::accept(Record record, bool wants_answer) {
  if (wants_answer) answers_.saves.push_back({record.key, true});
  ready_bytes_ += backlog_bytes_of(record);
  const bool is_last = ready_.empty() || ready_.back().row < record.row;
  const auto place = is_last ? ready_.end() : std::ranges::lower_bound(ready_, record.row, {}, &Record::row);
  ready_.insert(place, std::move(record));
}

void IoThreads::drop(const Record& record, bool wants_answer) {
  if (wants_answer) answers_.saves.push_back({record.key, false});
  ++dropped_;
  remove_from_backlog(record);
}

// Takes a record that has been committed, dropped or found to be a duplicate out of the backlog.
void IoThreads::remove_from_backlog(const Record& record) {
  backlog_bytes_ -= backlog_bytes_of(record);
  --unwritten_;
}

void IoThreads::load(const RequestBatch::Load& request) {
  std::optional<Record> record = find(request.order.key, request.rows, min_file_value_bytes);
  if (!record) return answers_.loads.push_back({request.order, std::nullopt});
  if (record->value.size() == record->size) return answers_.loads.push_back({request.order, std::move(record->value)});
  run_on_file_thread([this, record = *record, order = request.order]() -> std::function<void()> {
    std::optional<Value> value;
    std::string failure;
    try {
      value = database_->files().read(record);
    } catch (const std::exception& caught) {
      failure = caught.what();
    }
    return [this, row = record.row, order, value, failure] {
      if (!failure.empty())
        warn_rate_limited(next_damage_warning_, "a result is computed again, since it could not be loaded: " + failure);
      else if (!value)
        note_damage(row);
      answers_.loads.push_back({order, value});
    };
  });
}

const Record* IoThreads::find_unwritten(Row row) const {
  if (const auto found = writing_.find(row); found != writing_.end()) return &found->second;
  const auto found = std::ranges::lower_bound(ready_, row, {}, &Record::row);
  return found != ready_.end() && found->row == row ? &*found : nullptr;
}

// Returns the record with this key among `rows`. If the record includes its value, the checksum has been verified.
std::optional<Record> IoThreads::find(const Key& key, const std::vector<Row>& rows, std::uint64_t value_limit) {
  for (const Row row : rows) {
    if (damaged_.contains(row)) continue;
    if (const Record* unwritten = find_unwritten(row)) {
      if (unwritten->key == key) return *unwritten;
      continue;
    }
    try {
      std::optional<Record> record = database_->tables().find(row, value_limit);
      if (!record || record->key != key) continue;
      if (record->has_file() || record->size > value_limit || record->matches(record->value)) return record;
      note_damage(row);
    } catch (const StorageError& error) {
      note_error(error);
    }
  }
  return std::nullopt;
}

// Has the next commit delete any damaged row with this key, for which a new result is being saved.
void IoThreads::replace_damaged(const Key& key, const std::vector<Row>& rows) {
  for (const Row row : rows) {
    const auto damaged = damaged_.find(row);
    if (damaged == damaged_.end() || damaged->second) continue;
    try {
      std::optional<Record> record = database_->tables().find(row, 0);
      if (!record || record->key != key || !database_->tables().sources().contains(record->source)) continue;
      damaged->second = true;
      replaced_.push_back(std::move(*record));
    } catch (const StorageError& error) {
      note_error(error);
    }
  }
}

void IoThreads::run_on_file_thread(std::function<std::function<void()>()> work) {
  auto thread = std::ranges::min_element(file_threads_, {}, &FileThread::pending);
  if (thread == file_threads_.end() || (thread->pending > 0 && file_threads_.size() < max_file_threads)) {
    thread = file_threads_.emplace(file_threads_.end());
    thread->loop.start_thread("weft-values");
  }
  ++thread->pending;
  thread->loop.post([this, thread, work = std::move(work)] {
    loop_.post([this, thread, continuation = work()] {
      --thread->pending;
      continuation();
      advance();
    });
  });
}

// Runs after every event on the database thread. A lone result is committed at once, and a stream of them in batches.
void IoThreads::advance() {
  publish();  // Answers go out before the commit, which is slow, because tasks are waiting for them.
  const bool is_urgent = !flushes_.empty() || (ready_bytes_ > commit_threshold_bytes && !failing_);
  if (has_uncommitted() && (is_urgent || Clock::now() >= next_commit_)) {
    commit();
    publish();
  }
  if (has_uncommitted()) commit_timer_.set(next_commit_);
  if (!writing_.empty() || flushes_.empty()) return;
  for (const auto& flushed : std::exchange(flushes_, {})) flushed->set_value();
  if (wake_) wake_();
}

void IoThreads::commit() {
  const Time start = Clock::now();
  try {
    if (!read_only_) database_->commit(ready_, replaced_, new_sources_, ready_notes_);
  } catch (const StorageError& error) {
    failing_ = true;
    next_commit_ = Clock::now() + retry_interval;
    recovery_notice_due_ |= start >= next_error_warning_;
    note_error(error);
    if (!read_only_) return;
  }
  for (const Record& record : ready_) read_only_ ? drop(record, false) : remove_from_backlog(record);
  ready_.clear();
  backlog_bytes_ -= backlog_bytes_of(std::exchange(ready_notes_, {}));
  replaced_.clear();
  ready_bytes_ = 0;
  next_commit_ = start + commit_interval;
  failing_ = false;
  if (!read_only_ && std::exchange(recovery_notice_due_, false)) {
    answers_.warnings.push_back(fmt::format("the checkpoint {} can be written again. It has missed {}.",
                                            database_->paths().file,
                                            dropped_ == 0 ? "nothing" : counted(dropped_, "result")));
  }
}

void IoThreads::note_damage(Row row) {
  damaged_.try_emplace(row, false);
  warn_rate_limited(next_damage_warning_,
                    fmt::format("the checkpoint {0} is damaged: result {1} does not match its checksum. It is computed "
                                "again, as is any other such. `weft checkpoint {0} --check` counts them.",
                                database_->paths().file, row));
}

void IoThreads::note_error(const StorageError& error) {
  if (!read_only_) last_error_ = error.what();
  if (error.kind != StorageError::Kind::transient && !std::exchange(read_only_, true)) next_error_warning_ = {};
  warn_rate_limited(next_error_warning_,
                    fmt::format("RESULTS ARE NOT BEING SAVED: {} The run goes on{}.", last_error_,
                                read_only_ ? " without saving" : ", and saves again as soon as it can"));
}

void IoThreads::warn_rate_limited(Time& next, const std::string& text) {
  if (Clock::now() < next) return;
  next = Clock::now() + warning_interval;
  answers_.warnings.push_back(text);
}

void IoThreads::publish() {
  bool has_answers = false;
  {
    const std::lock_guard lock{mutex_};
    has_answers = published_.take_from(answers_);
    Stats stats{.dropped = dropped_};
    for (const auto& [id, source] : database_->tables().sources()) {
      stats.results += source.results;
      stats.bytes += source.bytes;
    }
    if (failing_ || read_only_ || dropped_ > 0) stats.problem = last_error_;
    stats_ = std::move(stats);
  }
  if (has_answers || (wake_when_caught_up_ && !is_behind() && wake_when_caught_up_.exchange(false))) wake_();
}

}  // namespace weft::detail::checkpoint
