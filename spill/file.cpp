#include "spill/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

#include <weft/error.hpp>

#include "common/base/hash.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::spill {
namespace {

struct Header {
  std::array<char, 12> magic{'w', 'e', 'f', 't', ' ', 's', 'p', 'i', 'l', 'l', '\n', '\0'};
  std::uint32_t version = SpillFile::version;
};

// A cache window starts at a multiple of `window_step`, and is long enough to hold any small part that starts within
// that step.
constexpr std::uint64_t window_step = std::uint64_t{128} << 10;
constexpr std::uint64_t max_cached_part = std::uint64_t{16} << 10;
constexpr std::size_t max_windows = 8;
// A shorter range of discarded parts is not worth punching a hole for.
constexpr std::uint64_t min_hole_bytes = std::uint64_t{64} << 10;

// On failure, `write_all` and `read_all` leave the reason in errno. errno is zero if the file is too short.
bool write_all(int file, std::vector<iovec> runs) {
  off_t offset = 0;
  for (std::span<iovec> rest{runs}; !rest.empty();) {
    const ssize_t count =
        ::pwritev(file, rest.data(), static_cast<int>(std::min<std::size_t>(rest.size(), IOV_MAX)), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0) errno = ENOSPC;
    if (count <= 0) return false;
    offset += count;
    auto left = static_cast<std::size_t>(count);
    for (; !rest.empty() && left >= rest.front().iov_len; rest = rest.subspan(1)) left -= rest.front().iov_len;
    if (left != 0) rest.front() = {static_cast<char*>(rest.front().iov_base) + left, rest.front().iov_len - left};
  }
  return true;
}

bool read_all(int file, void* to, std::uint64_t size, std::uint64_t offset) {
  for (std::uint64_t done = 0; done < size;) {
    errno = 0;
    const ssize_t count = ::pread(file, static_cast<char*>(to) + done, size - done, static_cast<off_t>(offset + done));
    if (count <= 0 && errno != EINTR) return false;
    done += static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
  }
  return true;
}

}  // namespace

SpillFile::SpillFile(std::shared_ptr<const SpillFolder> folder, std::uint64_t number, std::span<Bytes* const> parts)
    : folder_{std::move(folder)},
      number_{number},
      name_{fmt::format("{}.spill", number)},
      size_{sizeof(Header)},
      states_(parts.size(), PartState::kept) {
  Header header;
  std::vector<iovec> runs{{&header, sizeof header}};
  parts_.reserve(parts.size());
  for (Bytes* part : parts) {
    parts_.push_back({size_, part->size(), hash_bytes(part->view())});
    runs.push_back({part->data(), part->size()});
    size_ += part->size();
    kept_bytes_ += part->size();
  }
  FileDescriptor file{::openat(folder_->descriptor(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!file) throw std::system_error{errno, std::generic_category()};
  bool written = write_all(file.get(), std::move(runs));
  // Start writeback now, since dirty pages count against a job's memory and cannot be reclaimed.
  if (written) ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  // A network file system may report that it is full only when the file is closed.
  written = written && (::close(file.release()) == 0 || errno == EINTR);
  if (written) return;
  const int error = errno;
  ::unlinkat(folder_->descriptor(), name_.c_str(), 0);
  throw std::system_error{error, std::generic_category()};
}

void SpillFile::reject(const std::string& why) const {
  throw Error{fmt::format("the spill file {}/{} cannot be used: {}", folder_->path(), name_, why)};
}

Bytes SpillFile::read_range(std::uint64_t start, std::uint64_t size) const {
  const FileDescriptor file{::openat(folder_->descriptor(), name_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  const auto expect = [&](bool succeeded) {
    if (!succeeded) reject(errno != 0 ? error_text(errno) : "it has been cut short");
  };
  Header header;
  expect(file && read_all(file.get(), &header, sizeof header, 0));
  if (header.magic != Header{}.magic || header.version != version) reject("its header has been changed");
  Bytes bytes = Bytes::uninitialized(size);
  expect(read_all(file.get(), bytes.data(), size, start));
  return bytes;
}

Bytes SpillFile::ReadCache::window_at(const SpillFile& file, std::uint64_t start) {
  std::unique_lock lock{mutex_};
  const auto found = std::ranges::find_if(
      recent_, [&](const Window& each) { return each.file == file.number_ && each.start == start; });
  if (found != recent_.end()) {
    std::rotate(found, found + 1, recent_.end());
    return recent_.back().bytes;
  }
  lock.unlock();
  Bytes bytes = file.read_range(start, std::min(window_step + max_cached_part, file.size_ - start));
  lock.lock();
  if (recent_.size() == max_windows) recent_.erase(recent_.begin());
  recent_.push_back({file.number_, start, bytes});
  return bytes;
}

Bytes SpillFile::read(std::size_t part, ReadCache& cache) const {
  const auto [offset, size, checksum] = parts_[part];
  Bytes bytes;
  if (size > max_cached_part) {
    bytes = read_range(offset, size);
  } else {
    const std::uint64_t start = offset / window_step * window_step;
    bytes = Bytes{cache.window_at(*this, start).view().substr(offset - start, size)};
  }
  if (hash_bytes(bytes.view()) != checksum) reject("its bytes do not match their checksum");
  return bytes;
}

bool SpillFile::discard(std::size_t part) {
  const std::lock_guard lock{mutex_};
  states_[part] = PartState::discarded;
  kept_bytes_ -= parts_[part].size;
  reclaimable_bytes_ += parts_[part].size;
  // Reclaim each time that the live bytes fall to a quarter, so that it happens only a few times for each file.
  const bool due = kept_bytes_ == 0 || (reclaimable_bytes_ >= 3 * kept_bytes_ && reclaimable_bytes_ >= min_hole_bytes);
  return due && !std::exchange(reclaim_due_, true);
}

void SpillFile::reclaim() {
  std::unique_lock lock{mutex_};
  reclaim_due_ = false;
  reclaimable_bytes_ = 0;
  if (kept_bytes_ == 0) {
    lock.unlock();
    ::unlinkat(folder_->descriptor(), name_.c_str(), 0);
    return;
  }
  std::vector<std::pair<std::uint64_t, std::uint64_t>> runs;
  for (auto last = states_.begin(); last != states_.end();) {
    const auto first = std::find_if(last, states_.end(), [](PartState state) { return state != PartState::kept; });
    last = std::find(first, states_.end(), PartState::kept);
    if (std::find(first, last, PartState::discarded) == last) continue;
    const std::uint64_t start = parts_[static_cast<std::size_t>(first - states_.begin())].offset;
    const std::uint64_t end =
        last == states_.end() ? size_ : parts_[static_cast<std::size_t>(last - states_.begin())].offset;
    if (end - start < min_hole_bytes) continue;
    std::fill(first, last, PartState::reclaimed);
    runs.emplace_back(start, end - start);
  }
  lock.unlock();
  if (runs.empty()) return;
  // If the file system cannot punch holes, the space is freed when the file's last part is discarded.
  const FileDescriptor file{::openat(folder_->descriptor(), name_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  for (const auto& [start, size] : runs) {
    if (::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
                    static_cast<off_t>(size)) != 0)
      return;
  }
}

}  // namespace weft::detail::spill
