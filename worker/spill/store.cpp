#include "worker/spill/store.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <system_error>

#include "common/base/units.hpp"
#include "worker/core/spilled.hpp"

namespace weft::detail {
namespace {

constexpr std::uint64_t min_lone_part = std::uint64_t{1} << 20;
constexpr std::uint64_t shared_file_bytes = std::uint64_t{4} << 20;

}  // namespace

class SpillStore::StandIn final : public OnDisk {
 public:
  StandIn(SpillStore& store, std::shared_ptr<SpillFile> file, std::size_t part, std::uint64_t size)
      : store_{store}, file_{std::move(file)}, part_{part}, size_{size} {
    store_.bytes_ += size;
  }
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn() override { store_.discard(file_, part_, size_); }

  [[nodiscard]] Bytes copy_to_host() const override { return file_->read(part_, store_.windows_); }

 private:
  SpillStore& store_;
  std::shared_ptr<SpillFile> file_;
  std::size_t part_;
  std::uint64_t size_;
};

SpillStore::SpillStore(SpillPlace place, std::function<void()> ask_for_tidying)
    : place_{std::move(place)}, ask_for_tidying_{std::move(ask_for_tidying)} {}

std::string SpillStore::write(std::vector<Spill>& batch) {
  if (place_.path.empty())
    return fmt::format("has nowhere to spill them ({}). Set --local-directory, or raise --memory-limit.", place_.why);
  try {
    std::vector<Bytes*> small;
    std::uint64_t small_bytes = 0;
    for (Spill& spill : batch) {
      for_each_part(spill.value, [&](Bytes& part) {
        if (!is_spillable(part)) return;
        if (part.size() >= min_lone_part) return write_file(std::array{&part});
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
  std::filesystem::create_directories(place_.path, ignored);
  folder_ = folders_.emplace_back(std::make_shared<const SpillFolder>(place_.path)).get();
}

void SpillStore::write_file(std::span<Bytes* const> parts) {
  if (closed_) throw std::system_error{std::make_error_code(std::errc::operation_canceled)};
  if (folders_.empty()) make_folder();
  std::shared_ptr<SpillFile> file;
  try {
    file = std::make_shared<SpillFile>(folders_.back(), ++last_file_, parts);
  } catch (const std::system_error& error) {
    if (closed_ || (error.code().value() != ENOENT && error.code().value() != ESTALE)) throw;
    make_folder();  // Sites clean their scratch folders under running jobs.
    file = std::make_shared<SpillFile>(folders_.back(), ++last_file_, parts);
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t size = parts[i]->size();
    *parts[i] = placeholder_for(std::make_unique<StandIn>(*this, file, i, size), size);
  }
}

std::string SpillStore::describe(const std::error_code& error) const {
  return fmt::format(
      "cannot write to {}: {}. It has {} there. Free some space, set --local-directory to a larger disk, "
      "or raise --memory-limit.",
      folders_.empty() ? place_.path : folders_.back()->path(), error.message(), format_bytes(bytes_));
}

void SpillStore::discard(const std::shared_ptr<SpillFile>& file, std::size_t part, std::uint64_t size) {
  bytes_ -= size;
  if (!file->discard(part)) return;
  std::unique_lock lock{mutex_};
  untidy_.push_back(file);
  if (untidy_.size() > 1) return;
  lock.unlock();
  ask_for_tidying_();
}

void SpillStore::tidy() {
  std::unique_lock lock{mutex_};
  const std::vector<std::shared_ptr<SpillFile>> files = std::exchange(untidy_, {});
  lock.unlock();
  for (const std::shared_ptr<SpillFile>& file : files) file->tidy();
}

void SpillStore::remove_files() {
  closed_ = true;
  if (const SpillFolder* folder = folder_) folder->remove();
}

}  // namespace weft::detail
