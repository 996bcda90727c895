#include "scheduler/checkpoint/value_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "common/base/number.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view header = "weft value v1\n\n\n";
constexpr std::size_t max_write_bytes = std::size_t{16} << 20;

// Returns an empty list if the folder does not exist.
std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator next{folder, error}; !error && next != fs::directory_iterator{}; next.increment(error))
    names.push_back(next->path().filename());
  if (error && error.value() != ENOENT) throw system_failure("read", folder, error.value());
  return names;
}

void make_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) throw system_failure("make", folder, errno);
  sync_to_disk(folder.parent_path());
}

}  // namespace

std::string ValueFiles::path_of(Row row) const { return fmt::format("{}/{}.value", folder_, row); }

void ValueFiles::write(const Record& record, const std::atomic<bool>& cancelled) const {
  const std::string path = path_of(record.row);
  const auto create = [&] {
    return FileDescriptor{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  };
  FileDescriptor file = create();
  if (!file && errno == ENOENT) {
    make_folder(parent_);
    make_folder(folder_);
    file = create();
  }
  if (!file) throw system_failure("make", path, errno);
  try {
    write_fully(file.get(), header, path);
    for_each_part(record.value, [&](const Bytes& part) {
      for (std::size_t done = 0; done < part.size(); done += max_write_bytes) {
        if (cancelled) throw system_failure("finish", path, ETIMEDOUT);
        write_fully(file.get(), part.view().substr(done, max_write_bytes), path);
      }
    });
    if (::fdatasync(file.get()) != 0 || ::close(file.release()) != 0) throw system_failure("write", path, errno);
  } catch (const StorageError&) {
    ::unlink(path.c_str());
    throw;
  }
}

void ValueFiles::sync_folder() const { sync_to_disk(folder_); }

std::optional<Value> ValueFiles::read(const Record& record) const {
  const std::string path = path_of(record.row);
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno == ENOENT) return std::nullopt;
  struct stat info {};
  if (!file || ::fstat(file.get(), &info) != 0) throw system_failure("read", path, errno);
  std::string start(header.size(), '\0');
  // The size is compared before allocating, since a damaged record could claim any size.
  if (read_fully(file.get(), start.data(), start.size(), path) != header.size() || start != header ||
      static_cast<std::uint64_t>(info.st_size) - header.size() != record.size) {
    return std::nullopt;
  }
  Value value = record.allocate_value();
  bool whole = true;
  for_each_part(value,
                [&](Bytes& part) { whole &= read_fully(file.get(), part.data(), part.size(), path) == part.size(); });
  return whole && record.matches(value) ? std::optional{std::move(value)} : std::nullopt;
}

void ValueFiles::remove(Row row) const { ::unlink(path_of(row).c_str()); }

std::vector<Row> ValueFiles::keep_only(const std::vector<Row>& rows) const {
  std::vector<Row> present;
  for (const std::string& name : names_in(folder_)) {
    const std::optional<Row> row = leading_integer<Row>(name);
    if (!row || name != fmt::format("{}.value", *row)) continue;
    if (std::ranges::binary_search(rows, *row))
      present.push_back(*row);
    else
      remove(*row);
  }
  // rmdir removes a folder only if it is empty.
  if (present.empty() && ::rmdir(folder_.c_str()) == 0) ::rmdir(parent_.c_str());
  std::ranges::sort(present);
  std::vector<Row> missing;
  std::ranges::set_difference(rows, present, std::back_inserter(missing));
  return missing;
}

std::vector<std::string> ValueFiles::leftovers() const {
  std::vector<std::string> folders;
  for (const std::string& name : names_in(parent_)) {
    if (std::string path = parent_ + "/" + name; path != folder_) folders.push_back(std::move(path));
  }
  return folders;
}

}  // namespace weft::detail::checkpoint
