// The files of spilled values, and the folders that hold them.

#include "spill/store.hpp"

#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

#include <weft/error.hpp>

#include "common/memory/spilled_value.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;
using namespace weft::detail::spill;
namespace fs = std::filesystem;

namespace {

Bytes random_bytes(std::size_t size, std::mt19937_64& random) {
  Bytes bytes = Bytes::uninitialized(size);
  std::memset(bytes.data(), static_cast<int>(random() % 256), size);
  for (std::size_t at = 0; at < size; at += 97) bytes.data()[at] = static_cast<char>(random());
  return bytes;
}

bool same(const Value& a, const Value& b) {
  return a.head.view() == b.head.view() && std::ranges::equal(a.blocks, b.blocks, {}, &Bytes::view, &Bytes::view);
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator{folder}) {
    if (entry.path().extension() == ".spill") files.push_back(entry.path());
  }
  return files;
}

struct StoreFixture {
  void add(Value value) {
    originals.push_back(value);
    batch.push_back({nullptr, std::move(value)});
  }

  ScratchFolder folder;
  int reclaim_requests = 0;
  SpillStore store{{folder.path(), ""}, [this] { ++reclaim_requests; }};
  std::mt19937_64 random{7};
  std::vector<Value> originals;
  std::vector<SpillItem> batch;
};

/// A process that has a spill folder with a file in it.
struct FolderOwner {
  explicit FolderOwner(const std::string& directory) {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    const FileDescriptor ready{ends[0]};
    FileDescriptor signal{ends[1]};
    pid = ::fork();
    if (pid == 0) {
      const SpillFolder own{directory};
      std::ofstream{own.path() + "/1.spill"} << "bytes";
      signal = {};
      while (true) ::pause();
    }
    signal = {};
    char none = 0;
    REQUIRE(::read(ready.get(), &none, 1) == 0);
  }
  FolderOwner(const FolderOwner&) = delete;
  FolderOwner& operator=(const FolderOwner&) = delete;
  ~FolderOwner() {
    ::kill(pid, SIGKILL);
    ::waitpid(pid, nullptr, 0);
  }

  pid_t pid = 0;
};

}  // namespace

TEST_CASE_METHOD(StoreFixture, "values of any shape come back as they were and leave no file behind") {
  std::uint64_t total = 0;
  for (int i = 0; i < 3000; ++i) {
    Value value{random_bytes(random() % (i % 10 == 0 ? 40'000 : 2000), random)};
    for (int blocks = i % 500 == 0 ? 3 : 0; blocks > 0; --blocks)
      value.blocks.push_back(random_bytes(random() % 3'000'000, random));
    total += spillable_bytes(value);
    add(std::move(value));
  }
  REQUIRE(store.write(batch).empty());
  CHECK(store.bytes() == total);
  CHECK(files_under(folder.path()).size() < 30);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const std::size_t pick = i * 1009 % batch.size();
    REQUIRE(spillable_bytes(batch[pick].value) == 0);
    REQUIRE(batch[pick].value.size() == originals[pick].size());
    REQUIRE(same(read_back(batch[pick].value), originals[pick]));
  }

  batch.clear();
  CHECK(reclaim_requests == 1);
  store.reclaim();
  CHECK(store.bytes() == 0);
  CHECK(files_under(folder.path()).empty());
}

TEST_CASE_METHOD(StoreFixture, "any change to a spill file is detected") {
  for (int i = 0; i < 2; ++i) add({random_bytes(1 << 20, random)});
  REQUIRE(store.write(batch).empty());
  std::vector<fs::path> files = files_under(folder.path());
  std::ranges::sort(files);
  const auto overwrite = [&](std::streamoff at) {
    std::fstream file{files[0], std::ios::in | std::ios::out | std::ios::binary};
    const char other = static_cast<char>(~file.seekg(at).peek());
    file.seekp(at).put(other);
  };
  std::string reason = "checksum";
  SECTION("its last byte") { overwrite((1 << 20) + 15); }
  SECTION("another's file") { fs::copy_file(files[1], files[0], fs::copy_options::overwrite_existing); }
  SECTION("its version") {
    overwrite(12);
    reason = "header";
  }
  SECTION("its length") {
    fs::resize_file(files[0], GENERATE(0U, 1U << 20));
    reason = "cut short";
  }
  SECTION("its absence") {
    fs::remove(files[0]);
    reason = "No such file";
  }
  CHECK_THROWS_WITH(read_back(batch[0].value), ContainsSubstring(files[0].string()) && ContainsSubstring(reason));
  CHECK(same(read_back(batch[1].value), originals[1]));
}

TEST_CASE_METHOD(StoreFixture, "a few live values do not keep the disk space of their discarded neighbours") {
  for (int i = 0; i < 1000; ++i) add({random_bytes(4000, random)});
  REQUIRE(store.write(batch).empty());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (i % 400 != 1) batch[i].value = {};
  }
  store.reclaim();
  for (const std::size_t i : {1U, 401U, 801U}) CHECK(same(read_back(batch[i].value), originals[i]));
  struct stat status {};
  REQUIRE(::stat(files_under(folder.path()).at(0).c_str(), &status) == 0);
  CHECK(status.st_blocks * 512 < 400'000);
}

TEST_CASE("a worker with nowhere to spill keeps its values and says what to set") {
  SpillStore store{{"", "/tmp is in memory"}, [] {}};
  std::vector<SpillItem> batch{{nullptr, {Bytes{std::string(5000, 'x')}}}};
  CHECK_THAT(store.write(batch), ContainsSubstring("/tmp is in memory") && ContainsSubstring("--local-directory"));
  CHECK_FALSE(is_spilled(batch[0].value));
}

TEST_CASE("the folders of dead workers are removed, and nothing else is") {
  const ScratchFolder directory;
  const ScratchFolder elsewhere;
  const FolderOwner alive{directory.path()};
  const fs::path live_folder = fs::directory_iterator { directory.path() } -> path();
  static_cast<void>(FolderOwner{directory.path()});
  const std::string name = live_folder.string().substr(0, live_folder.string().size() - 6);
  const std::string linked = elsewhere.write("1.spill", "behind a link");
  fs::create_directory_symlink(elsewhere.path(), name + "linked");
  const std::string of_another_host = directory.write("weft-spill-another-host-1-abcdef/1.spill", "in use");
  const std::string foreign = directory.write(fs::path{name + "notes0"}.filename() / "notes.txt", "the user's");

  CHECK(remove_stale_folders(directory.path()) == 1);
  CHECK(files_under(directory.path()).size() == 2);
  for (const std::string& kept : {linked, of_another_host, foreign, live_folder.string() + "/1.spill"})
    CHECK(fs::exists(kept));
}

TEST_CASE("the default local directory is on a local disk or else on the network and never in memory") {
  static std::map<std::string, StorageKind> kinds;
  const auto choose = [](std::map<std::string, StorageKind> known) {
    kinds = std::move(known);
    return default_local_directory({{"SLURM_TMPDIR", "/job"}, {"TMPDIR", "/home/tmp"}}, [](const std::string& folder) {
      return kinds.contains(folder) ? kinds.at(folder) : StorageKind::unusable;
    });
  };
  CHECK(choose({{"/job", StorageKind::disk}, {"/tmp", StorageKind::disk}}).path == "/job");

  LocalDirectory directory = choose(
      {{"/home/tmp", StorageKind::network}, {"/tmp", StorageKind::memory}, {"/localscratch", StorageKind::disk}});
  CHECK(directory.path == "/localscratch");
  CHECK_THAT(directory.why, ContainsSubstring("/home/tmp is on the network") && ContainsSubstring("$SLURM_TMPDIR"));

  directory = choose({{"/job", StorageKind::memory}, {"/home/tmp", StorageKind::network}});
  CHECK(directory.path == "/home/tmp");
  CHECK_THAT(directory.why, ContainsSubstring("/job is in memory"));

  directory = choose({{"/tmp", StorageKind::memory}});
  CHECK(directory.path.empty());
  CHECK(directory.is_poor);
}

TEST_CASE("a folder in memory is recognised") {
  CHECK(storage_kind_of("/dev/shm") == StorageKind::memory);
  CHECK(given_local_directory("/dev/shm").is_poor);
  CHECK(storage_kind_of("/dev/null") == StorageKind::unusable);
}
