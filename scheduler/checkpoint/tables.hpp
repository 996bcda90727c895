#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "scheduler/checkpoint/record.hpp"
#include "scheduler/checkpoint/sql.hpp"

namespace weft::detail::checkpoint {

inline constexpr int format_version = 1;

/// By source id.
using Sources = std::map<std::uint32_t, Source>;

/// Throws Error unless the file is absent, empty or a checkpoint that this release can read. Returns false if it is
/// absent or empty. Unlike SQLite, which may repair a file that it opens, this never writes.
bool check_header(const std::string& path);

/// The SQLite tables of a checkpoint. A method that fails throws StorageError and changes nothing.
class Tables {
 public:
  enum class Access {
    write,  ///< Makes the tables if the file is empty, and undoes a commit that was cut short.
    write_without_locks,
    peek,     ///< Reads without locks, even while another process writes.
    salvage,  ///< Like `peek`, but also opens a truncated file.
  };

  Tables(const std::string& path, Access access);

  /// A random id that the checkpoint got when it was created.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Row last_row() const { return last_row_; }
  [[nodiscard]] const Sources& sources() const { return sources_; }
  [[nodiscard]] bool has_moved() const { return sql_.has_moved(); }

  /// Visits each result's row, key and size, in order, and checks their number against the sources' counts.
  void scan(const std::function<void(const Record&)>& visit);
  /// The record includes its value if that has no file and at most `value_limit` bytes. The checksum is not verified.
  [[nodiscard]] std::optional<Record> find(Row row, std::uint64_t value_limit);
  /// Passes on all labels and links, some thousands at a time.
  void scan_notes(const std::function<void(LabelNotes)>& visit);

  /// Adds and removes records in one transaction. `sources` must have the sources of `added` that are not in the tables
  /// yet. Each added record must have its checksum, and its value unless that has a file.
  void commit(std::span<const Record> added, std::span<const Record> removed, const Sources& sources,
              const LabelNotes& notes = {});
  /// Removes the results of functions with this name. The file does not shrink, but later results reuse the space.
  void forget(const std::string& name);
  /// Removes these labels, but no results, and the sources that have no results left.
  void forget_labels(const std::set<std::string>& labels);

 private:
  void prepare_for_writing();
  void read_summary();
  void transact(const std::function<void()>& work);
  void insert(std::span<const Record> records);
  void insert(const LabelNotes& notes);

  Sql sql_;
  std::optional<Statement> find_row_;
  std::optional<Statement> find_body_;
  std::string id_;
  Row last_row_ = 0;
  Sources sources_;
};

}  // namespace weft::detail::checkpoint
