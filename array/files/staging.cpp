#include "array/files/staging.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "common/base/log.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

// Only the user knows whether another program is still writing there.
void mention_leftovers(const Path& parent, const std::string& prefix) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{parent, ignored}) {
    if (entry.path().filename().native().starts_with(prefix))
      log::warning("{} is from a write that has not finished. Remove it, unless that still runs.",
                   in_quotes(entry.path().native()));
  }
}

// Some file systems cannot, and those make their entries durable as they go.
void sync_folder(const Path& path) {
  const FileDescriptor folder{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (folder) static_cast<void>(::fsync(folder.get()));
}

}  // namespace

Staging::Staging(Path target) : target_{std::move(target)} {
  // Renaming would get round the protection.
  if (::access(target_.c_str(), W_OK) != 0 && errno != ENOENT) fail("{}.", error_text(errno));
  const std::string prefix = target_.filename().native().substr(0, 200) + ".partial-";
  mention_leftovers(target_.parent_path(), prefix);
  std::string name = target_.parent_path() / (prefix + "XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) {
    const int number = errno;
    fail("nothing can be made in {}: {}.", in_quotes(target_.parent_path().native()), error_text(number));
  }
  folder_ = name;
}

Staging::~Staging() {
  if (is_kept_) return;
  // Tasks that still run would go on filling it under its old name.
  const Path doomed = folder_.native() + "-done";
  std::error_code error;
  fs::rename(folder_, doomed, error);
  const Path& folder = error ? folder_ : doomed;
  for (int tries = 0; tries < 3; ++tries) {
    fs::remove_all(folder, error);
    if (!error) break;
  }
}

void Staging::commit() {
  const fs::file_status old = fs::status(target_);
  std::error_code ignored;
  if (fs::exists(old)) fs::permissions(draft(), old.permissions(), ignored);
  if (fs::is_directory(old))
    swap_folders();
  else
    fs::rename(draft(), target_);
  sync_folder(target_.parent_path());
}

void Staging::swap_folders() {
  if (::renameat2(AT_FDCWD, draft().c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0) return;
  // NFS and Lustre cannot exchange. Between these two steps both stores are whole, and neither is at the target.
  const Path old = folder_ / "old";
  fs::rename(target_, old);
  std::error_code error;
  fs::rename(draft(), target_, error);
  if (!error) return;
  std::error_code way_back;
  fs::rename(old, target_, way_back);
  is_kept_ = static_cast<bool>(way_back);
  fail("{}.{}", error.message(), is_kept_ ? fmt::format(" What was there is now in {}.", in_quotes(old.native())) : "");
}

void write_new_file(const Path& path, std::string_view bytes) {
  File file = File::to_write(path, O_CREAT | O_EXCL);
  file.write(0, bytes);
  file.touch();
  file.finish();
}

void write_chunks(const Client& client, const array::Array& array,
                  const std::function<Future<void>(const Box&, const Future<Block>&)>& submit) {
  if (array.size() == 0) return;
  std::vector<Future<void>> writes;
  for_each_chunk(client, array, [&](const Box& box, const Future<Block>& block) {
    if (count_of(box.shape) != 0) writes.push_back(submit(box, block));
  });
  for (const Future<void>& write : as_completed(std::move(writes))) write.get();
}

}  // namespace weft::detail::arrays
