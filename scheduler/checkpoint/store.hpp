#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>

#include "scheduler/checkpoint/answers.hpp"
#include "scheduler/checkpoint/labels.hpp"
#include "scheduler/checkpoint/row_index.hpp"

namespace weft::detail::checkpoint {

class IoThreads;
struct RequestBatch;

/// The scheduler's asynchronous interface to a checkpoint. It is used by one thread, which must not wait for a disk. It
/// keeps the index of keys in memory and leaves all I/O to IoThreads.
class Store {
 public:
  using NameOf = std::function<std::string(FunctionId)>;
  using Layouts = std::map<FunctionId, std::string>;

  /// Opens or makes the file. Throws Error if it is in use, is damaged, is not a checkpoint or cannot be written.
  /// `wake` is called on another thread when there are new answers, or when the store is no longer behind.
  Store(const std::string& file, std::function<void()> wake);
  /// Writes the results that have been submitted, and logs an error if some cannot be written.
  ~Store();

  /// Sets the build that later results are recorded under.
  void set_build(const std::string& build);
  /// Records the parameter and result types of the current build's functions. If stored results have other types,
  /// returns an error message that names the functions and the fix. Otherwise returns an empty string.
  [[nodiscard]] std::string check_layouts(Layouts layouts);

  /// Most lookups of absent keys are answered before this returns, without a call of `wake`.
  void submit(scheduler::CheckpointRequests orders, const NameOf& name_of);
  [[nodiscard]] Answers take_answers();
  /// Blocks until every submitted save is on the disk or has failed. Returns false if that takes longer than `timeout`.
  bool flush(Duration timeout);
  /// The same without blocking. The owner is woken when the future becomes ready.
  [[nodiscard]] std::future<void> begin_flush();

  /// Whether so much waits to be written that the caller should stop producing results. A failing disk does not count
  /// as being behind, because results are then dropped.
  [[nodiscard]] bool is_behind();
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] const std::string& file() const { return file_; }
  /// Whether the checkpoint had any label when it was opened.
  [[nodiscard]] bool had_labels() const { return had_labels_; }

 private:
  std::uint32_t source_for(FunctionId function, const NameOf& name_of, RequestBatch& batch);
  [[nodiscard]] std::string describe_reuse(const Source& source) const;

  std::string file_;
  RowIndex index_;
  KnownNotes known_notes_;
  bool had_labels_ = false;
  Row last_row_ = 0;
  std::map<std::uint32_t, Source> sources_;
  std::string build_;
  Layouts layouts_;
  std::map<FunctionId, std::uint32_t> current_sources_;  // The source id of each function in the current build.
  bool warned_of_reuse_ = false;
  bool warned_of_limit_ = false;
  Answers answers_;  // Answers that were found without I/O.
  std::unique_ptr<IoThreads> io_;
};

}  // namespace weft::detail::checkpoint
