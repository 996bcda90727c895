#include "array/io/zip/members.hpp"

#include <isa-l/crc.h>
#include <zlib.h>

#include <algorithm>
#include <vector>

#include <weft/task.hpp>

namespace weft::detail::arrays {
namespace {

std::uint32_t continued_crc(std::uint32_t crc, std::span<const char> bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

[[noreturn]] void fail_as_damaged(std::string_view cause) { fail("it is damaged: {}. Copy or write it again.", cause); }

/// What both kinds of member have.
class Member : public Readable {
 public:
  Member(std::shared_ptr<const File> file, const ZipEntry& entry) : file_{std::move(file)}, entry_{entry} {}

  [[nodiscard]] std::uint64_t size() const override { return entry_.size; }
  [[nodiscard]] std::string stamp() const override { return fmt::format("{}/{:x}", file_->stamp(), entry_.crc); }

 protected:
  void check_range(std::uint64_t offset, std::uint64_t count) const {
    if (offset > size() || count > size() - offset)
      fail("it is cut short, with no byte at {}. Copy or write it again.", size());
  }
  void check_crc(std::uint32_t crc) const {
    if (crc != entry_.crc) fail_as_damaged("the zip archive's checksum does not match");
  }

  std::shared_ptr<const File> file_;
  ZipEntry entry_;
};

class StoredMember : public Member {
 public:
  using Member::Member;

  void read(std::uint64_t offset, std::span<char> out) const override {
    check_range(offset, out.size());
    file_->read(entry_.start + offset, out);
    if (out.size() == size()) check_crc(continued_crc(0, out));
  }
};

/// The state of inflating at one place in a stream. It cannot move, since zlib points back to it.
struct Inflation {
  Inflation() {
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc{};
  }
  Inflation(const Inflation& other) : consumed{other.consumed}, produced{other.produced}, crc{other.crc} {
    if (inflateCopy(&stream, const_cast<z_stream*>(&other.stream)) != Z_OK) throw std::bad_alloc{};
    stream.avail_in = 0;
  }
  Inflation& operator=(const Inflation&) = delete;
  ~Inflation() { inflateEnd(&stream); }

  z_stream stream{};
  std::uint64_t consumed = 0, produced = 0;
  std::uint32_t crc = 0;
};

}  // namespace

class ResumePoints {
 public:
  /// The last point at or before `offset`, or null.
  [[nodiscard]] const Inflation* before(std::uint64_t offset) {
    const std::lock_guard lock{mutex_};
    const auto next = points_.upper_bound(offset);
    return next == points_.begin() ? nullptr : &std::prev(next)->second;
  }
  void add(const Inflation& state) {
    const std::lock_guard lock{mutex_};
    points_.try_emplace(state.produced, state);
  }

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, Inflation> points_;
};

namespace {

class DeflatedMember : public Member {
 public:
  DeflatedMember(std::shared_ptr<const File> file, const ZipEntry& entry, std::shared_ptr<ResumePoints> points)
      : Member{std::move(file), entry}, points_{std::move(points)} {}

  void read(std::uint64_t offset, std::span<char> out) const override {
    check_range(offset, out.size());
    const Inflation* point = points_->before(offset);
    if (!state_ || state_->produced > offset || (point != nullptr && point->produced > state_->produced))
      state_ = point != nullptr ? std::make_unique<Inflation>(*point) : std::make_unique<Inflation>();
    std::vector<char> skipped(std::min(offset - state_->produced, piece_size));
    while (state_->produced < offset) {
      if (this_task::stop_requested()) throw Cancelled{"the reading of a zip archive was stopped."};
      inflate_some({skipped.data(), std::min<std::uint64_t>(skipped.size(), offset - state_->produced)});
    }
    while (!out.empty()) out = out.subspan(inflate_some(out));
  }

 private:
  static constexpr std::uint64_t piece_size = 256 << 10;

  /// A point takes about 40 KiB, and a member has at most about a thousand.
  [[nodiscard]] std::uint64_t spacing() const { return std::max<std::uint64_t>(1 << 20, size() >> 10); }

  /// Returns how many bytes of `out` it filled, which may be none.
  std::size_t inflate_some(std::span<char> out) const {
    Inflation& state = *state_;
    z_stream& stream = state.stream;
    if (stream.avail_in == 0) {
      input_.resize(std::min(piece_size, entry_.stored_size - state.consumed));
      file_->read(entry_.start + state.consumed, input_);
      stream.next_in = reinterpret_cast<Bytef*>(input_.data());
      stream.avail_in = static_cast<uInt>(input_.size());
    }
    const uInt offered = stream.avail_in;
    const auto wanted = std::min<std::uint64_t>({out.size(), spacing() - state.produced % spacing(), piece_size});
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = static_cast<uInt>(wanted);
    const int status = inflate(&stream, Z_NO_FLUSH);
    const std::size_t count = wanted - stream.avail_out;
    if (status != Z_OK && status != Z_STREAM_END) fail_as_damaged(stream.msg != nullptr ? stream.msg : "it ends early");
    state.consumed += offered - stream.avail_in;
    state.produced += count;
    state.crc = continued_crc(state.crc, out.first(count));
    if (state.produced == size())
      check_crc(state.crc);
    else if (status == Z_STREAM_END)
      fail_as_damaged("it ends early");
    else if (count != 0 && state.produced % spacing() == 0)
      points_->add(state);
    return count;
  }

  std::shared_ptr<ResumePoints> points_;
  mutable std::unique_ptr<Inflation> state_;
  mutable std::vector<char> input_;
};

}  // namespace

std::shared_ptr<ResumePoints> new_resume_points() { return std::make_shared<ResumePoints>(); }

std::unique_ptr<Readable> stored_member(std::shared_ptr<const File> file, const ZipEntry& entry) {
  return std::make_unique<StoredMember>(std::move(file), entry);
}

std::unique_ptr<Readable> deflated_member(std::shared_ptr<const File> file, const ZipEntry& entry,
                                          std::shared_ptr<ResumePoints> points) {
  return std::make_unique<DeflatedMember>(std::move(file), entry, std::move(points));
}

}  // namespace weft::detail::arrays
