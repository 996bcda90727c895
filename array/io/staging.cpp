#include "array/io/staging.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "common/base/log.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

// Warns about staging folders of earlier writes. They are not removed, since another program may still be writing
// there.
void warn_about_leftovers(const Path& parent, const std::string& prefix) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{parent, ignored}) {
    if (entry.path().filename().native().starts_with(prefix))
      log::warning("{} is from a write that has not finished. Remove it, unless that still runs.",
                   in_quotes(entry.path().native()));
  }
}

// Makes the folder's entries durable. Errors are ignored: file systems that cannot sync a folder make each entry
// durable at once.
void sync_folder(const Path& path) {
  const FileDescriptor folder{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (folder) static_cast<void>(::fsync(folder.get()));
}

}  // namespace

StagingFolder::StagingFolder(Path target) : target_{std::move(target)} {
  // A rename would replace even a write-protected target, so the permission is checked here.
  if (::access(target_.c_str(), W_OK) != 0 && errno != ENOENT) fail("{}.", error_text(errno));
  const std::string prefix = target_.filename().native().substr(0, 200) + ".partial-";
  warn_about_leftovers(target_.parent_path(), prefix);
  std::string name = target_.parent_path() / (prefix + "XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) {
    const int number = errno;
    fail("nothing can be made in {}: {}.", in_quotes(target_.parent_path().native()), error_text(number));
  }
  folder_ = name;
}

StagingFolder::~StagingFolder() {
  if (is_kept_) return;
  // The folder is renamed before it is removed, so that tasks which still run cannot keep adding files to it.
  const Path renamed = folder_.native() + "-done";
  std::error_code error;
  fs::rename(folder_, renamed, error);
  const Path& folder = error ? folder_ : renamed;
  for (int tries = 0; tries < 3; ++tries) {
    fs::remove_all(folder, error);
    if (!error) break;
  }
}

void StagingFolder::rename(const Path& from, const Path& to) {
  fs::rename(from, to);
  renames_.emplace_back(from, to);
  is_kept_ = true;
}

void StagingFolder::set_target_aside() {
  rename(target_, folder_ / "old");
  is_target_aside_ = true;
}

void StagingFolder::roll_back() {
  if (renames_.empty()) return;
  for (; !renames_.empty(); renames_.pop_back()) {
    std::error_code error;
    fs::rename(renames_.back().second, renames_.back().first, error);
    if (error) fail("{}. What was there is now in {}.", error.message(), in_quotes(folder_.native()));
  }
  is_target_aside_ = false;
  is_kept_ = !fs::exists(target_) && fs::exists(folder_ / "old");
}

void StagingFolder::commit() {
  const fs::file_status old = fs::status(is_target_aside_ ? folder_ / "old" : target_);
  std::error_code ignored;
  if (fs::exists(old)) fs::permissions(staged_path(), old.permissions(), ignored);
  if (fs::is_directory(old) && !is_target_aside_)
    swap_folders();
  else
    fs::rename(staged_path(), target_);
  renames_.clear();
  is_kept_ = false;
  sync_folder(target_.parent_path());
}

void StagingFolder::swap_folders() {
  if (::renameat2(AT_FDCWD, staged_path().c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0) return;
  // NFS and Lustre cannot exchange two names atomically. Between the two renames below, both stores are intact, but
  // neither is at the target.
  set_target_aside();
  std::error_code error;
  fs::rename(staged_path(), target_, error);
  if (!error) return;
  roll_back();
  fail("{}.", error.message());
}

void write_new_file(const Path& path, std::string_view bytes) {
  File file = File::open_for_writing(path, O_CREAT | O_EXCL);
  file.write(0, bytes);
  file.touch();
  file.sync_and_close();
}

array::Array with_long_runs(const array::Array& array) {
  constexpr std::int64_t long_run = 1 << 12, small_chunk = 1 << 20;
  if (array.size() == 0) return array;
  Shape lengths;
  for (const Shape& axis_lengths : array.chunks())
    lengths.push_back(*std::max_element(axis_lengths.begin(), axis_lengths.end()));
  const Shape before = lengths;
  std::int64_t run = 1;
  for (std::size_t axis = lengths.size(); axis-- > 1;) {
    const std::int64_t have = run * lengths[axis];
    lengths[axis] = std::min(array.shape()[axis], lengths[axis] * ((long_run + have - 1) / have));
    run *= lengths[axis];
    if (lengths[axis] < array.shape()[axis]) break;
  }
  if (lengths == before) return array;
  const std::int64_t max_elements = std::max(element_count(before), small_chunk);
  for (std::int64_t& length : lengths) {
    while (length > 1 && element_count(lengths) > max_elements) length = (length + 1) / 2;
  }
  return array.rechunk(lengths);
}

void write_chunks(const Client& client, const array::Array& array,
                  const std::function<Future<void>(const Box&, const Future<Block>&)>& submit) {
  if (array.size() == 0) return;
  std::vector<Future<void>> writes;
  submit_each_chunk(client, array, [&](const Box& box, const Future<Block>& block) {
    if (element_count(box.shape) != 0) writes.push_back(submit(box, block));
  });
  for (const Future<void>& write : as_completed(std::move(writes))) write.get();
}

}  // namespace weft::detail::arrays
