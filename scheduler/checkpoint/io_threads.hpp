#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/net/event_loop.hpp"
#include "scheduler/checkpoint/answers.hpp"
#include "scheduler/checkpoint/database.hpp"

namespace weft::detail::checkpoint {

/// Requests from Store to IoThreads. Each request carries the rows that, according to RowIndex, may have its key.
struct RequestBatch {
  struct Save {
    Record record;
    std::vector<Row> earlier;  ///< If one of these rows has the key, the record is not saved again.
    bool wants_answer;
  };
  struct Lookup {
    Key key;
    std::vector<Row> rows;
  };
  struct Load {
    scheduler::CheckpointRequests::Load order;
    std::vector<Row> rows;
  };

  Sources new_sources;  ///< The sources that these saves are the first to use.
  LabelNotes notes;
  std::vector<Save> saves;
  std::vector<Lookup> lookups;
  std::vector<Load> loads;

  [[nodiscard]] std::size_t size() const {
    return saves.size() + lookups.size() + loads.size() + notes.labels.size() + notes.links.size();
  }
};

/// Does all of a checkpoint's disk I/O. The *database thread* uses the tables, and a few *file threads* read and write
/// value files, so that a long write delays neither lookups nor commits. Only the thread that uses Store calls the
/// public methods.
class IoThreads {
 public:
  /// What the checkpoint held when it was opened.
  struct Summary {
    Sources sources;
    Row last_row = 0;
  };

  /// `wake` is called on the database thread when there are new answers, or when the writes have caught up.
  explicit IoThreads(std::function<void()> wake);
  ~IoThreads();

  /// Must be called first. Blocks until the visitors have seen every result and note. Throws what Database's
  /// constructor throws.
  Summary open(const Paths& paths, const std::function<void(const Record&)>& visit,
               const std::function<void(LabelNotes)>& visit_notes);
  void submit(RequestBatch batch);
  [[nodiscard]] Answers take_answers();
  /// Blocks until every submitted save is on the disk or has failed. Returns false if that takes longer than `timeout`.
  bool flush(Duration timeout);
  [[nodiscard]] std::future<void> begin_flush();
  /// Makes the writes of value files fail, both those in progress and all later ones.
  void cancel_file_writes() { file_writes_cancelled_ = true; }

  /// Returns whether too many bytes wait to be written. If so, `wake` is called once the writes have caught up.
  [[nodiscard]] bool is_behind_then_wake();
  [[nodiscard]] Stats stats() const;

 private:
  struct FileThread {
    EventLoop loop;
    std::size_t pending = 0;  // Reads and writes that have been posted to it and have not finished.
  };

  [[nodiscard]] bool is_behind() const;
  void run(RequestBatch& batch);
  void add_notes(LabelNotes& notes);
  [[nodiscard]] bool is_dropping() const;
  void save(RequestBatch::Save& request);
  void accept(Record record, bool wants_answer);
  void drop(const Record& record, bool wants_answer);
  void remove_from_backlog(const Record& record);
  void load(const RequestBatch::Load& request);
  [[nodiscard]] std::optional<Record> find(const Key& key, const std::vector<Row>& rows, std::uint64_t value_limit);
  [[nodiscard]] const Record* find_unwritten(Row row) const;
  void replace_damaged(const Key& key, const std::vector<Row>& rows);
  /// Runs `work` on a file thread, and then the function that `work` returns on the database thread.
  void run_on_file_thread(std::function<std::function<void()>()> work);

  [[nodiscard]] bool has_uncommitted() const { return !ready_.empty() || !ready_notes_.empty(); }
  void advance();
  void commit();
  void note_damage(Row row);
  void note_error(const StorageError& error);
  void warn_rate_limited(Time& next, const std::string& text);
  void publish();

  std::function<void()> wake_;
  // Shared between threads.
  std::atomic<std::uint64_t> backlog_bytes_{0};  // The memory that unwritten records take.
  std::atomic<std::uint64_t> unwritten_{0};
  std::atomic<bool> failing_{false};  // The last commit has failed.
  std::atomic<bool> file_writes_cancelled_{false};
  std::atomic<bool> wake_when_caught_up_{false};  // `wake_` is to be called once the writes have caught up.
  mutable std::mutex mutex_;                      // Guards the next two.
  Answers published_;
  Stats stats_;

  // Used only on the database thread. File threads use `database_` too, but only for value files.
  std::optional<Database> database_;
  Sources new_sources_;
  std::map<Row, Record> writing_;  // Records whose value files are being written.
  std::vector<Record> ready_;      // Records that wait for the next commit, sorted by row.
  LabelNotes ready_notes_;         // These wait for it too, so no result is committed before its label.
  std::uint64_t ready_bytes_ = 0;
  std::map<Row, bool> damaged_;   // Rows that are known to be damaged, and whether each has been replaced.
  std::vector<Record> replaced_;  // Damaged records that the next commit deletes.
  Answers answers_;               // Not published yet.
  std::vector<std::shared_ptr<std::promise<void>>> flushes_;
  Time next_commit_{};
  bool read_only_ = false;  // After damage or a lost lock, nothing more is written.
  std::uint64_t dropped_ = 0;
  std::string last_error_;
  Time next_error_warning_{};
  Time next_damage_warning_{};
  bool recovery_notice_due_ = false;  // The user was warned of a failed commit, and is told when one succeeds.

  EventLoop loop_;
  Timer commit_timer_;
  std::list<FileThread> file_threads_;
};

}  // namespace weft::detail::checkpoint
