#include "worker/gpu/compiler/cubin_cache.hpp"

#include <future>

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using weft::detail::gpu::CubinCache;
namespace fs = std::filesystem;

namespace {

std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator{folder}, fs::directory_iterator{}};
}

}  // namespace

TEST_CASE("a cubin with any byte damaged, or cut short, counts as absent") {
  const ScratchFolder folder;
  const CubinCache cache{folder.path() / "deep" / "kernels"};
  const std::string cubin{"code\0with a zero", 16};
  cache.store("key", cubin);
  CHECK(cache.find("key") == cubin);
  CHECK(!cache.find("other key"));

  const fs::path file = files_in(folder.path() / "deep" / "kernels").at(0);
  for (std::size_t position = 0, size = fs::file_size(file); position < size; ++position) {
    CAPTURE(position);
    cache.store("key", cubin);
    std::fstream{file}.seekp(static_cast<std::streamoff>(position)).put('\xee');
    CHECK(cache.find("key").value_or(cubin) == cubin);
    fs::resize_file(file, position);
    CHECK(!cache.find("key"));
  }
}

TEST_CASE("the least recently used cubins are removed, and no other file") {
  const ScratchFolder folder;
  const CubinCache cache{folder.path(), 3500};
  const std::string cubin(1000, 'c');
  const auto let_time_pass = [&] {
    for (const fs::path& file : files_in(folder.path()))
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours{1});
  };
  folder.write("notes.txt", cubin);
  for (const char* key : {"a", "b", "c"}) {
    cache.store(key, cubin);
    let_time_pass();
  }
  CHECK(cache.find("a"));
  cache.store("d", cubin);
  CHECK((cache.find("a") && !cache.find("b") && cache.find("c") && cache.find("d")));
  CHECK(fs::exists(folder.path() / "notes.txt"));
}

TEST_CASE("workers that fill one cache at once never read a wrong cubin") {
  const ScratchFolder folder;
  const auto work = [&] {
    const CubinCache cache{folder.path() / "kernels", 50'000};
    int hits = 0;
    for (int turn = 0; turn < 400; ++turn) {
      const std::string key(1, static_cast<char>('a' + turn / 2 % 8)), cubin(10'000, key[0]);
      const std::optional<std::string> found = cache.find(key);
      if (found && *found != cubin) return -1;
      hits += found ? 1 : 0;
      cache.store(key, cubin);
    }
    return hits;
  };
  std::array<std::future<int>, 4> workers;
  for (std::future<int>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<int>& worker : workers) CHECK(worker.get() > 0);
  CHECK(files_in(folder.path() / "kernels").size() <= 4);
}

TEST_CASE("a cache folder that others can write to, or that cannot be made, is refused") {
  const ScratchFolder folder;
  folder.write("file", "");
  CHECK_THROWS_WITH(CubinCache{folder.path() / "file"}, ContainsSubstring("cannot be made"));
  fs::permissions(folder.path(), fs::perms::group_write, fs::perm_options::add);
  CHECK_THROWS_WITH(CubinCache{folder.path()}, ContainsSubstring("other users"));
}
