#include "spill/store.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <system_error>

#include "common/base/happens_before.hpp"
#include "common/base/units.hpp"
#include "common/memory/spilled_value.hpp"

namespace weft::detail::spill {
namespace {

// A part of at least this size gets its own file. Smaller parts share files of about `shared_file_bytes`.
constexpr std::uint64_t min_own_file_bytes = std::uint64_t{1} << 20;
constexpr std::uint64_t shared_file_bytes = std::uint64_t{4} << 20;

// ThreadSanitizer cannot see the reference count, so each owner also releases the file's address when it is done.
std::shared_ptr<SpillFile> shared_file(SpillFile* file) {
  return {file, [](const SpillFile* unused) {
            tsan::acquire(unused);
            delete unused;
          }};
}

}  // namespace

/// Takes the place of a spilled part in its value. Destroying it discards the part.
class SpillStore::Placeholder final : public OnDisk {
 public:
  Placeholder(SpillStore& store, std::shared_ptr<SpillFile> file, std::size_t part, std::uint64_t size)
      : store_{store}, file_{std::move(file)}, part_{part}, size_{size} {
    store_.bytes_ += size;
  }
  Placeholder(const Placeholder&) = delete;
  Placeholder& operator=(const Placeholder&) = delete;
  ~Placeholder() override {
    store_.discard(file_, part_, size_);
    tsan::release(file_.get());
  }

  [[nodiscard]] Bytes copy_to_host() const override { return file_->read(part_, store_.read_cache_); }

 private:
  SpillStore& store_;
  std::shared_ptr<SpillFile> file_;
  std::size_t part_;
  std::uint64_t size_;
};

SpillStore::SpillStore(LocalDirectory directory, std::function<void()> request_reclaim, std::string other_fix)
    : directory_{std::move(directory)},
      request_reclaim_{std::move(request_reclaim)},
      other_fix_{std::move(other_fix)} {}

std::string SpillStore::write(std::vector<SpillItem>& batch) {
  if (directory_.path.empty())
    return fmt::format("has nowhere to spill them ({}). Set --local-directory{}.", directory_.why, other_fix_);
  try {
    std::vector<Bytes*> small;
    std::uint64_t small_bytes = 0;
    for (SpillItem& item : batch) {
      for_each_part(item.value, [&](Bytes& part) {
        if (!is_spillable(part)) return;
        if (part.size() >= min_own_file_bytes) return write_file(std::array{&part});
        small.push_back(&part);
        small_bytes += part.size();
        if (small_bytes < shared_file_bytes) return;
        write_file(std::exchange(small, {}));
        small_bytes = 0;
      });
    }
    if (!small.empty()) write_file(small);
  } catch (const std::system_error& error) {
    return describe(error.code());
  }
  return {};
}

void SpillStore::make_folder() {
  std::error_code ignored;
  std::filesystem::create_directories(directory_.path, ignored);
  folder_ = folders_.emplace_back(std::make_shared<const SpillFolder>(directory_.path)).get();
}

void SpillStore::write_file(std::span<Bytes* const> parts) {
  if (closed_) throw std::system_error{std::make_error_code(std::errc::operation_canceled)};
  if (folders_.empty()) make_folder();
  std::shared_ptr<SpillFile> file;
  try {
    file = shared_file(new SpillFile{folders_.back(), ++last_file_, parts});
  } catch (const std::system_error& error) {
    if (closed_ || (error.code().value() != ENOENT && error.code().value() != ESTALE)) throw;
    make_folder();  // The folder is gone: some sites clean their scratch folders while jobs run.
    file = shared_file(new SpillFile{folders_.back(), ++last_file_, parts});
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t size = parts[i]->size();
    *parts[i] = placeholder_for(std::make_unique<Placeholder>(*this, file, i, size), size);
  }
}

std::string SpillStore::describe(const std::error_code& error) const {
  return fmt::format(
      "cannot write to {}: {}. It has {} there. Free some space, or set --local-directory to a larger disk{}.",
      folders_.empty() ? directory_.path : folders_.back()->path(), error.message(), format_bytes(bytes_), other_fix_);
}

void SpillStore::discard(const std::shared_ptr<SpillFile>& file, std::size_t part, std::uint64_t size) {
  bytes_ -= size;
  if (!file->discard(part)) return;
  std::unique_lock lock{mutex_};
  to_reclaim_.push_back(file);
  if (to_reclaim_.size() > 1) return;
  lock.unlock();
  request_reclaim_();
}

void SpillStore::reclaim() {
  std::unique_lock lock{mutex_};
  const std::vector<std::shared_ptr<SpillFile>> files = std::exchange(to_reclaim_, {});
  lock.unlock();
  for (const std::shared_ptr<SpillFile>& file : files) {
    file->reclaim();
    tsan::release(file.get());
  }
}

void SpillStore::remove_files() {
  closed_ = true;
  if (const SpillFolder* folder = folder_) folder->remove();
}

}  // namespace weft::detail::spill
