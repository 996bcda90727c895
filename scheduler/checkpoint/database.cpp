#include "scheduler/checkpoint/database.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

// NFS keeps the locks of a node that has vanished, and an owner that was only frozen still has the file open. Neither
// affects a copy that replaces the file.
void replace_by_copy(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return;
  const std::string copy = path + "-next";
  if (fs::copy_file(path, copy, fs::copy_options::overwrite_existing, error)) {
    sync_to_disk(copy);
    fs::rename(copy, path, error);
  }
  if (!error) return;
  ::unlink(copy.c_str());
  throw system_failure("copy", path, error.value());
}

}  // namespace

Database::Database(const Paths& paths, LeaseTimes times) : paths_{paths}, lease_{paths, times} {
  // The header is read only after taking the lease. Closing a file drops all of a process's POSIX locks on it, which
  // would include those of another owner in this same process.
  check_header(paths_.file);
  if (lease_.was_taken_after_timeout() && is_locked(paths_.file)) {
    replace_by_copy(paths_.journal);
    replace_by_copy(paths_.file);
  }
  tables_.emplace(paths_.file, can_lock(paths_.lock) ? Tables::Access::write : Tables::Access::write_without_locks);
  files_.emplace(paths_, tables_->id());
}

Database::~Database() {
  tables_.reset();
  try {
    lease_.confirm();
    std::error_code error;
    if (fs::file_size(paths_.journal, error) == 0) fs::remove(paths_.journal, error);
  } catch (const StorageError&) {
    // The lease has been lost, so the journal belongs to the new owner.
  }
}

std::vector<Row> Database::scan_and_clean(const std::function<void(const Record&)>& visit) {
  std::vector<Row> with_files;
  tables().scan([&](const Record& record) {
    if (record.has_file()) with_files.push_back(record.row);
    visit(record);
  });
  return files().keep_only(with_files);
}

void Database::write_file(const Record& record, const std::atomic<bool>& cancelled) {
  lease_.confirm();  // A new owner would use the same file name for another value.
  files().write(record, cancelled);
}

void Database::commit(std::span<const Record> added, std::span<const Record> removed, const Sources& sources,
                      const LabelNotes& notes) {
  if (tables().has_moved()) {
    throw StorageError{
        StorageError::Kind::lock_lost,
        fmt::format("the checkpoint {} was removed or replaced while this run was writing it. Start the run "
                    "again to go on saving.",
                    paths_.file)};
  }
  if (std::ranges::any_of(added, &Record::has_file)) files().sync_folder();
  lease_.confirm();
  tables().commit(added, removed, sources, notes);
  for (const Record& record : removed) {
    if (record.has_file()) files().remove(record.row);
  }
}

}  // namespace weft::detail::checkpoint
