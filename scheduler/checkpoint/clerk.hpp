#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>

#include "common/net/event_loop.hpp"
#include "scheduler/checkpoint/answers.hpp"
#include "scheduler/checkpoint/vault.hpp"

namespace weft::detail::checkpoint {

/// ArchiveOrders, each with the rows that may have its key.
struct Errands {
  struct Save {
    Record record;
    std::vector<Row> earlier;
    bool wants_answer;
  };
  struct Lookup {
    Key key;
    std::vector<Row> rows;
  };
  struct Load {
    ArchiveOrders::Load order;
    std::vector<Row> rows;
  };

  Sources new_sources;
  std::vector<Save> saves;
  std::vector<Lookup> lookups;
  std::vector<Load> loads;

  [[nodiscard]] std::size_t size() const { return saves.size() + lookups.size() + loads.size(); }
};

/// The threads that work on a Vault: one for its tables, and a few for value files, so that a long write holds up
/// neither lookups nor commits. One other thread calls the public methods.
class Clerk {
 public:
  struct Stock {
    Sources sources;
    Row last_row = 0;
  };

  /// `wake` is called on its own thread when there are new answers, or it has caught up.
  explicit Clerk(std::function<void()> wake);
  ~Clerk();

  /// Comes first, and blocks while `visit` sees every result. Throws what Vault does.
  Stock open(const Paths& paths, const std::function<void(const Record&)>& visit);
  void take(Errands errands);
  [[nodiscard]] Answers take_answers();
  /// Blocks until all that it has taken is on the disk or has failed. False if that takes longer than `limit`.
  bool flush(Duration limit);
  /// Gives up the files that it is writing, and every later one.
  void give_up_files() { giving_up_ = true; }

  /// If it is behind, `wake` will be called once it is not.
  [[nodiscard]] bool await_if_behind();
  [[nodiscard]] Figures figures() const;

 private:
  struct FileThread {
    EventLoop loop;
    std::size_t jobs = 0;
  };

  [[nodiscard]] bool is_behind() const;
  void run(Errands& errands);
  void save(Errands::Save& errand);
  void accept(Record record, bool wants_answer);
  void drop(const Record& record, bool wants_answer);
  void settle(const Record& record);
  void load(const Errands::Load& errand);
  [[nodiscard]] std::optional<Record> find(const Key& key, const std::vector<Row>& rows, std::uint64_t value_limit);
  [[nodiscard]] const Record* find_unwritten(Row row) const;
  void replace_damaged(const Key& key, const std::vector<Row>& rows);
  /// Runs `work` on a file thread, and then what it returns on ours.
  void use_file_thread(std::function<std::function<void()>()> work);

  void carry_on();
  void commit();
  void note_damage(Row row);
  void note_trouble(const Trouble& trouble);
  void warn_rarely(Time& next, const std::string& text);
  void publish();

  std::function<void()> wake_;
  std::atomic<std::uint64_t> backlog_bytes_{0};
  std::atomic<std::uint64_t> unwritten_{0};
  std::atomic<bool> failing_{false};  // The last commit has failed.
  std::atomic<bool> giving_up_{false};
  std::atomic<bool> awaited_{false};
  mutable std::mutex mutex_;
  Answers published_;
  Figures figures_;

  // The rest is for its own thread.
  std::optional<Vault> vault_;
  Sources new_sources_;
  std::map<Row, Record> writing_;
  std::vector<Record> ready_;  // To be committed. Sorted by row.
  std::uint64_t ready_bytes_ = 0;
  std::map<Row, bool> damaged_;  // And whether it has been replaced.
  std::vector<Record> replaced_;
  Answers answers_;
  std::vector<std::shared_ptr<std::promise<void>>> flushes_;
  Time next_commit_{};
  bool closed_to_writes_ = false;
  std::uint64_t dropped_ = 0;
  std::string trouble_;
  Time next_trouble_warning_{};
  Time next_damage_warning_{};
  bool owes_all_clear_ = false;

  EventLoop loop_;
  Timer commit_timer_;
  std::list<FileThread> file_threads_;
};

}  // namespace weft::detail::checkpoint
