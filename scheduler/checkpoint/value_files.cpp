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
constexpr std::size_t longest_write = std::size_t{16} << 20;

// A folder that is not there has no names.
std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator next{folder, error}; !error && next != fs::directory_iterator{}; next.increment(error))
    names.push_back(next->path().filename());
  if (error && error.value() != ENOENT) throw system_trouble("read", folder, error.value());
  return names;
}

void make_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) throw system_trouble("make", folder, errno);
  sync_to_disk(folder.parent_path());
}

}  // namespace

std::string ValueFiles::path_of(Row row) const { return fmt::format("{}/{}.value", folder_, row); }

void ValueFiles::write(const Record& record, const std::atomic<bool>& give_up) const {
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
  if (!file) throw system_trouble("make", path, errno);
  try {
    write_fully(file.get(), header, path);
    for_each_part(record.value, [&](const Bytes& part) {
      for (std::size_t done = 0; done < part.size(); done += longest_write) {
        if (give_up) throw system_trouble("finish", path, ETIMEDOUT);
        write_fully(file.get(), part.view().substr(done, longest_write), path);
      }
    });
    if (::fdatasync(file.get()) != 0 || ::close(file.release()) != 0) throw system_trouble("write", path, errno);
  } catch (const Trouble&) {
    ::unlink(path.c_str());
    throw;
  }
}

void ValueFiles::sync_names() const { sync_to_disk(folder_); }

std::optional<Value> ValueFiles::read(const Record& record) const {
  const std::string path = path_of(record.row);
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno == ENOENT) return std::nullopt;
  struct stat about {};
  if (!file || ::fstat(file.get(), &about) != 0) throw system_trouble("read", path, errno);
  std::string start(header.size(), '\0');
  // The size comes first, or a damaged one would be allocated.
  if (read_fully(file.get(), start.data(), start.size(), path) != header.size() || start != header ||
      static_cast<std::uint64_t>(about.st_size) - header.size() != record.size) {
    return std::nullopt;
  }
  Value value = record.blank();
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
  // Only empty folders go.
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
