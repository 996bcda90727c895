#include <weft/error.hpp>

#include "scheduler/checkpoint/maintenance.hpp"
#include "scheduler/checkpoint/sql.hpp"
#include "tests/unit/scheduler/checkpoint/fixtures.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t page = 16384;

TEST_CASE_METHOD(CheckpointFolder, "a foreign, newer or damaged file is refused and left as it is") {
  std::string expected = "is damaged";
  SECTION("text") {
    write(file, GENERATE("x", "my thesis\nwhich took years\n"));
    expected = "is not a weft checkpoint";
  }
  SECTION("another database") {
    Sql{file, Sql::Mode::write}.run("CREATE TABLE results(x); INSERT INTO results VALUES(1)");
    expected = "another program's SQLite database";
  }
  SECTION("a checkpoint") {
    {
      SyncStore checkpoint{file};
      checkpoint.fill(0, 3000, 8);
      checkpoint.fill(3000, 1, 100'000);
    }
    SECTION("of a later release") {
      Sql{file, Sql::Mode::write}.run("PRAGMA user_version = 2");
      expected = "format version 2";
    }
    SECTION("cut short") { fs::resize_file(file, GENERATE(50, 5000, 6 * page)); }
    SECTION("with a page of garbage") { overwrite(file, GENERATE(1, 2, 3, 7) * page, std::string(page, 'x')); }
    SECTION("that has lost rows") { Sql{file, Sql::Mode::write}.run("DELETE FROM results WHERE id = 3001"); }
  }
  const auto before = all_files();
  CHECK_THROWS_WITH(SyncStore{file}, ContainsSubstring(expected) && ContainsSubstring(file));
  CHECK_THROWS_WITH(list(file), ContainsSubstring(expected));
  CHECK_THROWS_WITH(forget(file, {"f1"}), ContainsSubstring(expected));
  CHECK((all_files() == before));
}

TEST_CASE_METHOD(CheckpointFolder, "a name that cannot be a checkpoint is refused") {
  CHECK_THROWS_WITH(SyncStore{path()}, ContainsSubstring("a folder or a device"));
  CHECK_THROWS_WITH(SyncStore{path() / "absent/run.db"}, ContainsSubstring("folder exists"));
  CHECK_THROWS_WITH(list(file), ContainsSubstring("there is no checkpoint"));
  CHECK(all_files().empty());
  write(file + "-lock", "somebody's file");
  CHECK_THROWS_WITH(SyncStore{file}, ContainsSubstring("Move it away"));
  CHECK(read(file + "-lock") == "somebody's file");
}

TEST_CASE_METHOD(CheckpointFolder, "a damaged value is reported, never returned, and replaced") {
  const std::size_t size = GENERATE(40, 500, 5000, 100'000, 100'001, 100'002);
  SyncStore{file}.fill(0, 2, size);
  const std::string home = size < min_file_value_bytes ? file : value_files().at(0);
  if (size == 100'001)
    fs::remove(home);
  else if (size == 100'002)
    fs::resize_file(home, 5);
  else
    overwrite(home, read(home).find(value_of(0, size).head.view().substr(0, 16)), "?");
  CHECK(check(file).damaged == 1);
  {
    SyncStore checkpoint{file};
    CHECK_FALSE(checkpoint.get(0));
    CHECK(same(checkpoint.get(1), value_of(1, size)));
    CHECK_THAT(checkpoint.warnings(), ContainsSubstring("is damaged") && ContainsSubstring("computed again"));
    checkpoint.fill(0, 1, size);
  }
  CHECK(check(file).damaged == 0);
  SyncStore checkpoint{file};
  CHECK(same(checkpoint.get(0), value_of(0, size)));
  CHECK(checkpoint.store.stats().results == 2);
  CHECK(checkpoint.warnings().empty());
}

TEST_CASE_METHOD(CheckpointFolder, "whichever bytes are damaged, no wrong value is returned") {
  const auto size_of = [](std::uint64_t key) -> std::size_t { return key % 10 == 0 ? 3000 : 20; };
  {
    SyncStore checkpoint{file};
    for (std::uint64_t key = 0; key < 60; ++key) checkpoint.fill(key, 1, size_of(key));
  }
  const std::string intact = read(file);
  int noticed = 0;
  for (std::uint32_t seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    std::string bytes = intact;
    for (int left = 3; left > 0;) {
      char& byte = bytes[random() % 2 == 0 ? random() % bytes.size() : random() % 5 * page + random() % 120];
      if (byte == 0) continue;  // Most of the file is free space.
      byte = static_cast<char>(random());
      --left;
    }
    write(file, bytes);
    try {
      SyncStore checkpoint{file};
      for (std::uint64_t key = 0; key < 60; ++key) {
        if (const std::optional<Value> value = checkpoint.get(key)) REQUIRE(same(value, value_of(key, size_of(key))));
      }
      noticed += !checkpoint.warnings().empty();
    } catch (const Error&) {
      ++noticed;
    }
  }
  CHECK(noticed > 30);
}

TEST_CASE_METHOD(CheckpointFolder, "salvage keeps all that is not on the damaged pages") {
  {
    SyncStore checkpoint{file};
    checkpoint.fill(0, 1, 100'000, 2);
    checkpoint.fill(1, 4999, 8);
  }
  if (GENERATE(true, false))
    overwrite(file, 8 * page, std::string(page, 'x'));
  else
    fs::resize_file(file, fs::file_size(file) - 2 * page);
  const std::string before = read(file);
  const std::string salvaged = path() / "rescued.db";
  const CheckResult result = salvage(file, salvaged);
  CHECK(result.intact + result.damaged == 5000);
  CHECK((result.damaged > 0 && result.damaged < 1000));
  CHECK((read(file) == before));
  CHECK_THROWS_WITH(salvage(file, salvaged), ContainsSubstring("exists"));

  SyncStore checkpoint{salvaged};
  CHECK(checkpoint.store.stats().results == result.intact);
  CHECK(same(checkpoint.get(0), value_of(0, 100'000)));
  CHECK(same(checkpoint.get(1), value_of(1, 8)));
}

TEST_CASE_METHOD(CheckpointFolder, "a full disk is reported, loses nothing that was saved, and saving then resumes") {
  {
    const FileSizeLimit full{GENERATE(rlim_t{0}, rlim_t{20'000})};
    CHECK_THROWS_WITH(SyncStore{file}, ContainsSubstring("full"));
  }
  {
    SyncStore checkpoint{file};
    checkpoint.fill(0, 100, 8);
    checkpoint.flush();
    {
      const FileSizeLimit full{fs::file_size(file) + page};
      checkpoint.fill(100, 3000, 100);
      CHECK_THAT(checkpoint.warnings(), ContainsSubstring("NOT BEING SAVED") && ContainsSubstring("full"));
      checkpoint.put(5000, value_of(1, 1'000'000));
      checkpoint.flush();
      CHECK_FALSE(checkpoint.answers.saves.at(0).kept);
      CHECK(value_files().empty());
      CHECK(same(checkpoint.get(0), value_of(0, 8)));
      CHECK(same(checkpoint.get(3099), value_of(3099, 100)));
      CHECK_THAT(checkpoint.store.stats().problem, ContainsSubstring("full"));
    }
    CHECK_THAT(checkpoint.warnings(), ContainsSubstring("can be written again. It has missed 1 result."));
  }
  const CheckResult result = check(file);
  CHECK(result.intact == 3100);
  CHECK(result.damaged == 0);
}

TEST_CASE_METHOD(CheckpointFolder, "results for a full disk take bounded memory, and never stall the run") {
  SyncStore checkpoint{file};
  const FileSizeLimit full{fs::file_size(file)};
  const Value value = value_of(1, 60'000);
  checkpoint.put(0, value);
  checkpoint.flush();
  for (std::uint64_t key = 1; key < 3000; ++key) checkpoint.put(key, value);
  checkpoint.flush();
  CHECK_FALSE(checkpoint.store.is_behind());
  CHECK(checkpoint.store.stats().unwritten < 1200);
  CHECK(checkpoint.store.stats().unwritten + checkpoint.store.stats().dropped == 3000);
}

TEST_CASE_METHOD(CheckpointFolder, "a checkpoint that is removed in mid-run is reported") {
  SyncStore checkpoint{file};
  fs::remove(file);
  checkpoint.fill(0, 1, 8);
  CHECK_THAT(checkpoint.warnings(), ContainsSubstring("NOT BEING SAVED") && ContainsSubstring("was removed"));
  CHECK(checkpoint.store.stats().dropped == 1);
}

}  // namespace
}  // namespace weft::detail::checkpoint
