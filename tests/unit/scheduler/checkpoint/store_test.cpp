#include "scheduler/checkpoint/maintenance.hpp"
#include "scheduler/checkpoint/sql.hpp"
#include "tests/unit/scheduler/checkpoint/fixtures.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

TEST_CASE_METHOD(CheckpointFolder, "values of every size and shape come back, before and after they are on the disk") {
  std::vector<Value> values{value_of(1, 3, {0, 5}), value_of(2, 0, {2000}), value_of(3, 9, {70'000, 3 << 20, 1})};
  for (const std::size_t size : {0, 1, 31, 32, 128, 129, 1024, 1025, 65'535, 65'536})
    values.push_back(value_of(size, size));
  const auto check_all = [&](SyncStore& checkpoint) {
    for (std::size_t i = 0; i < values.size(); ++i) CHECK(same(checkpoint.get(i), values[i]));
    CHECK_FALSE(checkpoint.get(1000));
    CHECK(checkpoint.warnings().empty());
  };
  {
    SyncStore checkpoint{file};
    for (std::size_t i = 0; i < values.size(); ++i) checkpoint.put(i, values[i]);
    check_all(checkpoint);
    CHECK(checkpoint.answers.saves.size() == 5);
    CHECK(std::ranges::all_of(checkpoint.answers.saves, &Answers::Save::kept));
  }
  CHECK(value_files().size() == 2);
  CHECK(all_files().size() == 3);  // Neither a lock nor a journal is left.
  SyncStore checkpoint{file};
  check_all(checkpoint);
}

TEST_CASE_METHOD(CheckpointFolder, "a result is committed without a flush, with a rollback journal") {
  SyncStore checkpoint{file};
  checkpoint.fill(0, 3, 8);
  while (checkpoint.store.stats().results < 3) ::usleep(1000);
  const Contents contents = list(file);
  CHECK(contents.summaries.at(0).results == 3);
  CHECK_THAT(contents.locked_by.value_or(""), ContainsSubstring(std::to_string(::getpid())));
  CHECK_FALSE(fs::exists(file + "-shm"));
  CHECK_FALSE(fs::exists(file + "-wal"));
}

TEST_CASE_METHOD(CheckpointFolder, "a key is kept once, and keys that the index cannot tell apart stay distinct") {
  const Key first{5, 7};
  const Key twin{5 + 256, 7 + (std::uint64_t{1} << 40)};
  for (int run = 0; run < 2; ++run) {
    SyncStore checkpoint{file};
    checkpoint.submit({.saves = {{first, FunctionId{1}, value_of(1, 8), false}}, .lookups = {twin}, .loads = {}});
    checkpoint.fill(0, 2, 100'000);
    checkpoint.fill(0, 2, 100'000);
    checkpoint.flush();
    CHECK_FALSE(checkpoint.answers.lookups.at(0).found);
    CHECK(checkpoint.store.stats().results == 3);
    CHECK(checkpoint.store.stats().unwritten == 0);
  }
  CHECK(value_files().size() == 2);
}

TEST_CASE_METHOD(CheckpointFolder, "many results outlast several runs") {
  constexpr std::uint64_t each = 7000;
  for (std::uint64_t run = 0; run < 3; ++run) SyncStore{file}.fill(run * each, each, 8);
  SyncStore checkpoint{file};
  scheduler::CheckpointRequests orders;
  for (std::uint64_t key = 0; key < 4 * each; ++key) orders.lookups.push_back(key_of(key));
  checkpoint.submit(orders);
  checkpoint.flush();
  std::map<Key, std::optional<scheduler::CheckpointHit>> answers;
  for (const Answers::Lookup& answer : checkpoint.answers.lookups) answers[answer.key] = answer.found;
  std::uint64_t right = 0;
  for (std::uint64_t key = 0; key < 4 * each; ++key) {
    const std::optional<scheduler::CheckpointHit>& found = answers.at(key_of(key));
    right += key < 3 * each ? found && same(found->value, value_of(key, 8)) : !found;
  }
  CHECK(right == 4 * each);
}

TEST_CASE_METHOD(CheckpointFolder,
                 "reuse across builds is reported once, and a changed result type is refused with the fix") {
  {
    SyncStore checkpoint{file, "old"};
    CHECK(checkpoint.store.check_layouts({{FunctionId{1}, "i64"}}).empty());
    checkpoint.fill(0, 2, 8);
    CHECK(checkpoint.get(0));
    CHECK(checkpoint.warnings().empty());
  }
  SyncStore checkpoint{file, "new"};
  CHECK_THAT(checkpoint.store.check_layouts({{FunctionId{1}, "f64"}}),
             ContainsSubstring("f1 was i64 and is now f64") && ContainsSubstring("--forget f1"));
  CHECK(checkpoint.store.check_layouts({{FunctionId{1}, "i64"}, {FunctionId{2}, "f64"}}).empty());
  CHECK_FALSE(checkpoint.get(5));
  CHECK(checkpoint.warnings().empty());
  CHECK(checkpoint.get(0));
  CHECK_THAT(checkpoint.warnings(), ContainsSubstring("another build"));
  CHECK(checkpoint.get(1));
  CHECK(checkpoint.warnings().empty());
}

TEST_CASE_METHOD(CheckpointFolder, "forgetting a function removes its results and files, and no others") {
  {
    SyncStore checkpoint{file};
    for (const std::uint64_t function : {1, 2}) {
      for (const std::size_t size : {8, 5000, 100'000}) checkpoint.fill(function * 1'000'000 + size, 1, size, function);
    }
  }
  CHECK_THROWS_WITH(forget(file, {"f1", "f3"}), ContainsSubstring("\"f3\"") && ContainsSubstring("f1, f2"));
  CHECK(list(file).summaries.size() == 2);
  CHECK(forget(file, {"f1"}).at(0).bytes == 105'008);
  CHECK(value_files().size() == 1);
  CHECK(Sql{file, Sql::Mode::peek}.number("SELECT count(*) FROM bodies") == 1);
  SyncStore checkpoint{file};
  for (const std::size_t size : {8, 5000, 100'000}) {
    CHECK_FALSE(checkpoint.get(1'000'000 + size));
    CHECK(same(checkpoint.get(2'000'000 + size), value_of(2'000'000 + size, size)));
  }
  CHECK_THROWS_WITH(forget(file, {"f2"}), ContainsSubstring("is in use"));
}

TEST_CASE_METHOD(CheckpointFolder,
                 "files without a row are removed, but not those of an earlier checkpoint, or unrelated files") {
  SyncStore{file}.fill(0, 1, 100'000);
  const fs::path folder = fs::path{value_files().at(0)}.parent_path();
  const std::string orphan = write(folder / "2.value", "cut short by a kill");
  const std::string notes = write(folder / "2.txt", "notes");
  CHECK(SyncStore{file}.get(0));
  CHECK_FALSE(fs::exists(orphan));
  CHECK(fs::exists(notes));

  fs::remove(file);
  CHECK_THAT(SyncStore{file}.warnings(), ContainsSubstring(folder));
  CHECK(value_files().size() == 1);
}

TEST_CASE_METHOD(CheckpointFolder, "any file name works, and every name of a file leads to one lock") {
  const std::string odd = path() / "file: 100% ü?mode=memory#'x";
  fs::create_symlink(fs::path{odd}.filename(), file);
  SyncStore checkpoint{file};
  checkpoint.fill(0, 1, 100'000);
  checkpoint.flush();
  CHECK(checkpoint.store.file() == odd);
  CHECK(list(odd).summaries.size() == 1);
  CHECK_THROWS_WITH(SyncStore{odd}, ContainsSubstring("is in use") && ContainsSubstring(std::to_string(::getpid())));
  checkpoint.fill(1, 1, 8);
  CHECK(checkpoint.warnings().empty());
  CHECK(checkpoint.store.stats().results == 2);
}

}  // namespace
}  // namespace weft::detail::checkpoint
