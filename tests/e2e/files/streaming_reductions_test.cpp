// Tests how often groups and windows read a store's chunks, and how much memory they hold.

#include <sys/inotify.h>

#include <array>
#include <fstream>

#include "tests/e2e/files/support.hpp"
#include "tests/support/sanitizers.hpp"

using e2e::Sandbox;
using namespace weft::array;

namespace {

/// A compressed Zarr store in which each element is the number of its row. It counts how often its chunks are read.
class CountedStore {
 public:
  CountedStore(const std::string& path, const Shape& shape, const Shape& chunks) : path_{path} {
    const Array rows = arange(shape[0]).astype(DType::float32).slice({{}, Slice::newaxis()});
    (rows + full(shape, chunks, 0.0F)).rechunk(chunks).to_zarr(e2e::local_cluster(1, 2), path, {.zarr_format = 2});
    // Equal events in a row are reported once, so there is one access for each time that a file is opened and read.
    REQUIRE(::inotify_add_watch(events_, path.c_str(), IN_ACCESS | IN_CLOSE_NOWRITE) >= 0);
  }
  CountedStore(const CountedStore&) = delete;
  CountedStore& operator=(const CountedStore&) = delete;
  ~CountedStore() { ::close(events_); }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// The reads since the last call.
  [[nodiscard]] std::int64_t take_count() const {
    std::int64_t count = 0;
    alignas(inotify_event) std::array<char, 4096> bytes{};
    for (ssize_t size = 0; (size = ::read(events_, bytes.data(), bytes.size())) > 0;) {
      for (const char* next = bytes.data(); next < bytes.data() + size;) {
        const auto* const event = reinterpret_cast<const inotify_event*>(next);
        if ((event->mask & IN_ACCESS) != 0 && event->len != 0 && std::isdigit(*event->name) != 0) ++count;
        next += sizeof(inotify_event) + event->len;
      }
    }
    return count;
  }

 private:
  std::string path_;
  int events_ = ::inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
};

std::uint64_t peak_resident_bytes(pid_t pid) {
  std::ifstream status{"/proc/" + std::to_string(pid) + "/status"};
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes << 10;
}

}  // namespace

TEST_CASE_METHOD(Sandbox, "the groups of a store stream, and each storage chunk is read once") {
  constexpr std::int64_t years = 2, days = years * 360, width = 50'000;  // 137 MiB.
  struct Case {
    std::int64_t days_per_group;
    Shape chunks;
  };
  for (const Case& each : {Case{30, {7, width}}, Case{30, {360, 5000}}, Case{1, {1, width}}}) {
    const std::int64_t length = each.days_per_group;
    const Shape& chunks = each.chunks;
    CAPTURE(length, chunks[0]);
    const CountedStore store{path("rows" + std::to_string(chunks[0])), {days, width}, chunks};
    std::vector<std::int64_t> labels(days);
    for (std::int64_t day = 0; day < days; ++day) labels[day] = day % 360 / length;
    const Array expected = arange(360 / length) * length + static_cast<double>(length - 1 + (years - 1) * 360) / 2;

    const weft::Client client = e2e::local_cluster(1, 1);
    const pid_t worker = client.workers().at(0).pid;
    const std::uint64_t idle = peak_resident_bytes(worker);
    const Array means = (from_zarr(store.path()) * 2).groupby(labels, 0).mean();
    CHECK((means == 2 * expected.slice({{}, Slice::newaxis()})).all().compute(client).item<bool>());
    CHECK(store.take_count() == (days + chunks[0] - 1) / chunks[0] * (width / chunks[1]));

    // Chunks that were read once for all of these results would be held until their last group.
    if (length == 1) {
      const Array x = from_zarr(store.path(), {.chunks = Shape{20, -1}});
      const std::vector<Block> highest = compute(client, {x.groupby(labels, 0).min().max(), x.max()});
      CHECK(highest[0].item<float>() == 359);
      CHECK(highest[1].item<float>() == days - 1);
    }
    if (!is_sanitized) CHECK(peak_resident_bytes(worker) - idle < 80 * e2e::mebibyte);
  }
}

TEST_CASE_METHOD(Sandbox, "a window of any length reads each storage chunk a few times") {
  constexpr std::int64_t chunks = 100, rows = 16 * chunks;
  const CountedStore store{path("rows"), {rows, 3}, {16, 3}};
  const weft::Client client = e2e::local_cluster(1, 1);
  for (const std::int64_t window : std::vector<std::int64_t>{5, 100, 1000, INT64_MAX}) {
    CAPTURE(window);
    const Array lowest = maximum(arange(rows) - (window - 1), 0).slice({{}, Slice::newaxis()});
    const Array x = from_zarr(store.path(), {.chunks = Shape{16, 3}});
    CHECK((x.rolling(window, 0, {.min_periods = 1}).min() == lowest).all().compute(client).item<bool>());
    CHECK(store.take_count() <= 5 * chunks);
  }
}
