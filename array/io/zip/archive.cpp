#include "array/io/zip/archive.hpp"

#include <algorithm>
#include <list>

#include "array/io/zip/members.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

/// Keeps the values that were asked for last.
template <class T>
class RecentValues {
 public:
  /// Other threads wait while `make` runs, since they most likely want the same value.
  template <class Make>
  std::shared_ptr<T> get(const std::string& key, Make make) {
    const std::lock_guard lock{mutex_};
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found != entries_.end())
      entries_.splice(entries_.begin(), entries_, found);
    else
      entries_.emplace_front(key, make());
    if (entries_.size() > capacity) entries_.pop_back();
    return entries_.front().second;
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<T>>;
  static constexpr std::size_t capacity = 8;

  std::mutex mutex_;
  std::list<Entry> entries_;
};

/// Never destroyed, since tasks may still run when the process exits.
template <class T>
RecentValues<T>& recent() {
  static auto* const values = new RecentValues<T>;
  return *values;
}

/// The tasks that read a larger member share its resume points, or each would inflate all that lies before its part.
constexpr std::uint64_t max_unshared_bytes = 4 << 20;

}  // namespace

ZipArchive::ZipArchive(Path path, File file) : path_{std::move(path)}, file_{std::make_shared<File>(std::move(file))} {
  directory_ = recent<const ZipDirectory>().get(file_->stamp() + path_.native(),
                                                [&] { return std::make_shared<const ZipDirectory>(*file_); });
}

std::optional<ZipArchive::Place> ZipArchive::find(const Path& path) {
  Path existing = path;
  std::error_code ignored;
  while (existing.has_relative_path() && !fs::exists(existing, ignored)) existing = existing.parent_path();
  std::optional<File> file = fs::is_regular_file(existing, ignored) ? File::open_for_reading(existing) : std::nullopt;
  std::string start(2, '\0');
  if (file && file->size() >= start.size()) file->read(0, start);
  if (start != "PK") return std::nullopt;
  return Place{{existing, std::move(*file)}, existing == path ? "" : path.lexically_relative(existing).native()};
}

bool ZipArchive::has(const std::string& name) const { return directory_->members().contains(name); }

std::vector<std::string> ZipArchive::names_in(const std::string& folder, std::size_t limit) const {
  const auto& members = directory_->members();
  std::vector<std::string> names;
  for (auto next = members.lower_bound(folder);
       next != members.end() && next->first.starts_with(folder) && names.size() < limit;) {
    const std::size_t slash = next->first.find('/', folder.size());
    names.push_back(next->first.substr(folder.size(), slash - folder.size()));
    // '0' follows '/', so this skips all that is in the inner folder.
    next = slash == std::string::npos ? std::next(next) : members.lower_bound(folder + names.back() + '0');
  }
  return names;
}

std::unique_ptr<Readable> ZipArchive::open(const std::string& name) const {
  const auto found = directory_->members().find(name);
  if (found == directory_->members().end()) return nullptr;
  const ZipEntry entry = directory_->entry(*file_, found->second);
  if (!entry.is_deflated) return stored_member(file_, entry);
  if (entry.size <= max_unshared_bytes) return deflated_member(file_, entry, new_resume_points());
  return deflated_member(file_, entry,
                         recent<ResumePoints>().get(file_->stamp() + (path_ / name).native(), new_resume_points));
}

bool ZipArchive::is_deflated(const std::string& name) const {
  return directory_->entry(*file_, directory_->members().at(name)).is_deflated;
}

}  // namespace weft::detail::arrays
