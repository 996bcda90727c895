#include "array/io/zarr/store.hpp"

#include <algorithm>
#include <limits>

namespace weft::detail::arrays {

namespace fs = std::filesystem;

Store Store::at(const Path& path) {
  const std::optional<ZipArchive::Place> place = ZipArchive::find(path);
  if (!place) return folder(path);
  const ZipArchive& archive = place->archive;
  Store store{archive.path(), archive};
  const std::vector<std::string> top = archive.names_in("", 2);
  if (top.size() == 1 && !archive.has(top[0]) && (place->inner.empty() || !store.child(place->inner).exists()))
    store = store.child(top[0]);
  return place->inner.empty() ? store : store.child(place->inner);
}

std::string Store::name_in_archive(const std::string& key) const {
  return (path_ / key).native().substr(archive_->path().native().size() + 1);
}

bool Store::exists() const {
  return archive_ ? !archive_->names_in(name_in_archive(""), 1).empty() : fs::exists(path_);
}

Store Store::parent() const {
  return Store{path_.parent_path(), archive_ && path_ != archive_->path() ? archive_ : std::nullopt};
}

bool Store::has(const std::string& key) const {
  std::error_code ignored;
  return archive_ ? archive_->has(name_in_archive(key)) : fs::exists(path_ / key, ignored);
}

std::unique_ptr<Readable> Store::open(const std::string& key) const {
  if (archive_) return archive_->open(name_in_archive(key));
  std::optional<File> file = File::open_for_reading(path_ / key);
  return file ? std::make_unique<File>(std::move(*file)) : nullptr;
}

std::vector<std::string> Store::members(std::size_t limit) const {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (has(name + "/zarr.json") || has(name + "/.zarray") || has(name + "/.zgroup")) names.push_back(name);
    return names.size() < limit;
  };
  if (archive_) {
    for (const std::string& name : archive_->names_in(name_in_archive(""), std::numeric_limits<std::size_t>::max())) {
      if (!add(name)) break;
    }
  } else {
    for (const fs::directory_entry& entry : fs::directory_iterator{path_}) {
      if (!add(entry.path().filename())) break;
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace weft::detail::arrays
