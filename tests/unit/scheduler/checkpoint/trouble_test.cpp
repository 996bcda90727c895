#include <weft/error.hpp>

#include "scheduler/checkpoint/sql.hpp"
#include "scheduler/checkpoint/upkeep.hpp"
#include "tests/unit/scheduler/checkpoint/desk.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t page = 16384;

TEST_CASE_METHOD(Shelf, "a foreign, newer or damaged file is refused and left as it is") {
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
      Desk desk{file};
      desk.fill(0, 3000, 8);
      desk.fill(3000, 1, 100'000);
    }
    SECTION("of a later release") {
      Sql{file, Sql::Mode::write}.run("PRAGMA user_version = 2");
      expected = "format version 2";
    }
    SECTION("cut short") { fs::resize_file(file, GENERATE(50, 5000, 6 * page)); }
    SECTION("with a page of rubbish") { overwrite(file, GENERATE(1, 2, 3, 7) * page, std::string(page, 'x')); }
    SECTION("that has lost rows") { Sql{file, Sql::Mode::write}.run("DELETE FROM results WHERE id = 3001"); }
  }
  const auto before = everything();
  CHECK_THROWS_WITH(Desk{file}, ContainsSubstring(expected) && ContainsSubstring(file));
  CHECK_THROWS_WITH(list(file), ContainsSubstring(expected));
  CHECK_THROWS_WITH(forget(file, {"f1"}), ContainsSubstring(expected));
  CHECK((everything() == before));
}

TEST_CASE_METHOD(Shelf, "a name that cannot be a checkpoint is refused") {
  CHECK_THROWS_WITH(Desk{path()}, ContainsSubstring("a folder or a device"));
  CHECK_THROWS_WITH(Desk{path() / "absent/run.db"}, ContainsSubstring("folder exists"));
  CHECK_THROWS_WITH(list(file), ContainsSubstring("there is no checkpoint"));
  CHECK(everything().empty());
  write(file + "-lock", "somebody's file");
  CHECK_THROWS_WITH(Desk{file}, ContainsSubstring("Move it away"));
  CHECK(read(file + "-lock") == "somebody's file");
}

TEST_CASE_METHOD(Shelf, "a damaged value is reported, never returned, and replaced") {
  const std::size_t size = GENERATE(40, 500, 5000, 100'000, 100'001, 100'002);
  Desk{file}.fill(0, 2, size);
  const std::string home = size < smallest_file ? file : value_files().at(0);
  if (size == 100'001)
    fs::remove(home);
  else if (size == 100'002)
    fs::resize_file(home, 5);
  else
    overwrite(home, read(home).find(value_of(0, size).head.view().substr(0, 16)), "?");
  CHECK(check(file).damaged == 1);
  {
    Desk desk{file};
    CHECK_FALSE(desk.get(0));
    CHECK(same(desk.get(1), value_of(1, size)));
    CHECK_THAT(desk.warnings(), ContainsSubstring("is damaged") && ContainsSubstring("computed again"));
    desk.fill(0, 1, size);
  }
  CHECK(check(file).damaged == 0);
  Desk desk{file};
  CHECK(same(desk.get(0), value_of(0, size)));
  CHECK(desk.store.figures().results == 2);
  CHECK(desk.warnings().empty());
}

TEST_CASE_METHOD(Shelf, "whichever bytes are damaged, no wrong value is returned") {
  const auto size_of = [](std::uint64_t key) -> std::size_t { return key % 10 == 0 ? 3000 : 20; };
  {
    Desk desk{file};
    for (std::uint64_t key = 0; key < 60; ++key) desk.fill(key, 1, size_of(key));
  }
  const std::string sound = read(file);
  int noticed = 0;
  for (std::uint32_t seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    std::string bytes = sound;
    for (int left = 3; left > 0;) {
      char& byte = bytes[random() % 2 == 0 ? random() % bytes.size() : random() % 5 * page + random() % 120];
      if (byte == 0) continue;  // Most of the file is free space.
      byte = static_cast<char>(random());
      --left;
    }
    write(file, bytes);
    try {
      Desk desk{file};
      for (std::uint64_t key = 0; key < 60; ++key) {
        if (const std::optional<Value> value = desk.get(key)) REQUIRE(same(value, value_of(key, size_of(key))));
      }
      noticed += !desk.warnings().empty();
    } catch (const Error&) {
      ++noticed;
    }
  }
  CHECK(noticed > 30);
}

TEST_CASE_METHOD(Shelf, "salvage keeps all that is not on the damaged pages") {
  {
    Desk desk{file};
    desk.fill(0, 1, 100'000, 2);
    desk.fill(1, 4999, 8);
  }
  if (GENERATE(true, false))
    overwrite(file, 8 * page, std::string(page, 'x'));
  else
    fs::resize_file(file, fs::file_size(file) - 2 * page);
  const std::string before = read(file);
  const std::string rescued = path() / "rescued.db";
  const Census census = salvage(file, rescued);
  CHECK(census.sound + census.damaged == 5000);
  CHECK((census.damaged > 0 && census.damaged < 1000));
  CHECK((read(file) == before));
  CHECK_THROWS_WITH(salvage(file, rescued), ContainsSubstring("exists"));

  Desk desk{rescued};
  CHECK(desk.store.figures().results == census.sound);
  CHECK(same(desk.get(0), value_of(0, 100'000)));
  CHECK(same(desk.get(1), value_of(1, 8)));
}

TEST_CASE_METHOD(Shelf, "a full disk is reported, loses nothing that was saved, and is got over") {
  {
    const FileSizeLimit full{GENERATE(rlim_t{0}, rlim_t{20'000})};
    CHECK_THROWS_WITH(Desk{file}, ContainsSubstring("full"));
  }
  {
    Desk desk{file};
    desk.fill(0, 100, 8);
    desk.flush();
    {
      const FileSizeLimit full{fs::file_size(file) + page};
      desk.fill(100, 3000, 100);
      CHECK_THAT(desk.warnings(), ContainsSubstring("NOT BEING SAVED") && ContainsSubstring("full"));
      desk.put(5000, value_of(1, 1'000'000));
      desk.flush();
      CHECK_FALSE(desk.answers.saves.at(0).kept);
      CHECK(value_files().empty());
      CHECK(same(desk.get(0), value_of(0, 8)));
      CHECK(same(desk.get(3099), value_of(3099, 100)));
      CHECK_THAT(desk.store.figures().problem, ContainsSubstring("full"));
    }
    CHECK_THAT(desk.warnings(), ContainsSubstring("can be written again. It has missed 1 result."));
  }
  const Census census = check(file);
  CHECK(census.sound == 3100);
  CHECK(census.damaged == 0);
}

TEST_CASE_METHOD(Shelf, "results for a full disk take bounded memory, and never hold the run up") {
  Desk desk{file};
  const FileSizeLimit full{fs::file_size(file)};
  const Value value = value_of(1, 60'000);
  desk.put(0, value);
  desk.flush();
  for (std::uint64_t key = 1; key < 3000; ++key) desk.put(key, value);
  desk.flush();
  CHECK_FALSE(desk.store.is_behind());
  CHECK(desk.store.figures().unwritten < 1200);
  CHECK(desk.store.figures().unwritten + desk.store.figures().dropped == 3000);
}

TEST_CASE_METHOD(Shelf, "a checkpoint that is removed in mid-run is reported") {
  Desk desk{file};
  fs::remove(file);
  desk.fill(0, 1, 8);
  CHECK_THAT(desk.warnings(), ContainsSubstring("NOT BEING SAVED") && ContainsSubstring("was removed"));
  CHECK(desk.store.figures().dropped == 1);
}

}  // namespace
}  // namespace weft::detail::checkpoint
