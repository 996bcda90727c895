#include "scheduler/checkpoint/sql.hpp"
#include "scheduler/checkpoint/upkeep.hpp"
#include "tests/unit/scheduler/checkpoint/desk.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

TEST_CASE_METHOD(Shelf, "values of every size and shape come back, before and after they are on the disk") {
  std::vector<Value> values{value_of(1, 3, {0, 5}), value_of(2, 0, {2000}), value_of(3, 9, {70'000, 3 << 20, 1})};
  for (const std::size_t size : {0, 1, 31, 32, 128, 129, 1024, 1025, 65'535, 65'536})
    values.push_back(value_of(size, size));
  const auto check_all = [&](Desk& desk) {
    for (std::size_t i = 0; i < values.size(); ++i) CHECK(same(desk.get(i), values[i]));
    CHECK_FALSE(desk.get(1000));
    CHECK(desk.warnings().empty());
  };
  {
    Desk desk{file};
    for (std::size_t i = 0; i < values.size(); ++i) desk.put(i, values[i]);
    check_all(desk);
    CHECK(desk.answers.saves.size() == 5);
    CHECK(std::ranges::all_of(desk.answers.saves, &Answers::Save::kept));
  }
  CHECK(value_files().size() == 2);
  CHECK(everything().size() == 3);  // Neither a lock nor a journal is left.
  Desk desk{file};
  check_all(desk);
}

TEST_CASE_METHOD(Shelf, "a result is committed without being asked, with a rollback journal") {
  Desk desk{file};
  desk.fill(0, 3, 8);
  while (desk.store.figures().results < 3) ::usleep(1000);
  const Contents contents = list(file);
  CHECK(contents.holdings.at(0).results == 3);
  CHECK_THAT(contents.locked_by.value_or(""), ContainsSubstring(std::to_string(::getpid())));
  CHECK_FALSE(fs::exists(file + "-shm"));
  CHECK_FALSE(fs::exists(file + "-wal"));
}

TEST_CASE_METHOD(Shelf, "a key is kept once, and keys that the index cannot tell apart stay distinct") {
  const Key first{5, 7};
  const Key twin{5 + 256, 7 + (std::uint64_t{1} << 40)};
  for (int run = 0; run < 2; ++run) {
    Desk desk{file};
    desk.submit({.saves = {{first, FunctionId{1}, value_of(1, 8), false}}, .lookups = {twin}, .loads = {}});
    desk.fill(0, 2, 100'000);
    desk.fill(0, 2, 100'000);
    desk.flush();
    CHECK_FALSE(desk.answers.lookups.at(0).found);
    CHECK(desk.store.figures().results == 3);
    CHECK(desk.store.figures().unwritten == 0);
  }
  CHECK(value_files().size() == 2);
}

TEST_CASE_METHOD(Shelf, "many results outlast several runs") {
  constexpr std::uint64_t each = 7000;
  for (std::uint64_t run = 0; run < 3; ++run) Desk{file}.fill(run * each, each, 8);
  Desk desk{file};
  ArchiveOrders orders;
  for (std::uint64_t key = 0; key < 4 * each; ++key) orders.lookups.push_back(key_of(key));
  desk.submit(orders);
  desk.flush();
  std::map<Key, std::optional<Archived>> answers;
  for (const Answers::Lookup& answer : desk.answers.lookups) answers[answer.key] = answer.found;
  std::uint64_t right = 0;
  for (std::uint64_t key = 0; key < 4 * each; ++key) {
    const std::optional<Archived>& found = answers.at(key_of(key));
    right += key < 3 * each ? found && same(found->value, value_of(key, 8)) : !found;
  }
  CHECK(right == 4 * each);
}

TEST_CASE_METHOD(Shelf, "reuse across builds is told once, and a changed result type is refused with the fix") {
  {
    Desk desk{file, "old"};
    CHECK(desk.store.check_layouts({{FunctionId{1}, "i64"}}).empty());
    desk.fill(0, 2, 8);
    CHECK(desk.get(0));
    CHECK(desk.warnings().empty());
  }
  Desk desk{file, "new"};
  CHECK_THAT(desk.store.check_layouts({{FunctionId{1}, "f64"}}),
             ContainsSubstring("f1 was i64 and is now f64") && ContainsSubstring("--forget f1"));
  CHECK(desk.store.check_layouts({{FunctionId{1}, "i64"}, {FunctionId{2}, "f64"}}).empty());
  CHECK_FALSE(desk.get(5));
  CHECK(desk.warnings().empty());
  CHECK(desk.get(0));
  CHECK_THAT(desk.warnings(), ContainsSubstring("another build"));
  CHECK(desk.get(1));
  CHECK(desk.warnings().empty());
}

TEST_CASE_METHOD(Shelf, "forgetting a function removes its results and files, and no others") {
  {
    Desk desk{file};
    for (const std::uint64_t function : {1, 2}) {
      for (const std::size_t size : {8, 5000, 100'000}) desk.fill(function * 1'000'000 + size, 1, size, function);
    }
  }
  CHECK_THROWS_WITH(forget(file, {"f1", "f3"}), ContainsSubstring("\"f3\"") && ContainsSubstring("f1, f2"));
  CHECK(list(file).holdings.size() == 2);
  CHECK(forget(file, {"f1"}).at(0).bytes == 105'008);
  CHECK(value_files().size() == 1);
  CHECK(Sql{file, Sql::Mode::peek}.number("SELECT count(*) FROM bodies") == 1);
  Desk desk{file};
  for (const std::size_t size : {8, 5000, 100'000}) {
    CHECK_FALSE(desk.get(1'000'000 + size));
    CHECK(same(desk.get(2'000'000 + size), value_of(2'000'000 + size, size)));
  }
  CHECK_THROWS_WITH(forget(file, {"f2"}), ContainsSubstring("is in use"));
}

TEST_CASE_METHOD(Shelf, "files without a row are removed, but not those of an earlier checkpoint, or a stranger's") {
  Desk{file}.fill(0, 1, 100'000);
  const fs::path folder = fs::path{value_files().at(0)}.parent_path();
  const std::string orphan = write(folder / "2.value", "cut short by a kill");
  const std::string notes = write(folder / "2.txt", "notes");
  CHECK(Desk{file}.get(0));
  CHECK_FALSE(fs::exists(orphan));
  CHECK(fs::exists(notes));

  fs::remove(file);
  CHECK_THAT(Desk{file}.warnings(), ContainsSubstring(folder));
  CHECK(value_files().size() == 1);
}

TEST_CASE_METHOD(Shelf, "any name will do, and every name of a file leads to one lock") {
  const std::string odd = path() / "file: 100% ü?mode=memory#'x";
  fs::create_symlink(fs::path{odd}.filename(), file);
  Desk desk{file};
  desk.fill(0, 1, 100'000);
  desk.flush();
  CHECK(desk.store.file() == odd);
  CHECK(list(odd).holdings.size() == 1);
  CHECK_THROWS_WITH(Desk{odd}, ContainsSubstring("is in use") && ContainsSubstring(std::to_string(::getpid())));
  desk.fill(1, 1, 8);
  CHECK(desk.warnings().empty());
  CHECK(desk.store.figures().results == 2);
}

}  // namespace
}  // namespace weft::detail::checkpoint
