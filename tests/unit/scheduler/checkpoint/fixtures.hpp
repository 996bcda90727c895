#pragma once

#include <sys/resource.h>

#include <filesystem>
#include <map>
#include <optional>
#include <random>

#include "common/base/hash.hpp"
#include "scheduler/checkpoint/store.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace weft::detail::checkpoint {

inline Key key_of(std::uint64_t number) { return {hash_pair(number, 1), hash_pair(number, 2)}; }

/// A value of pseudo-random bytes, with a head and blocks of these sizes.
inline Value value_of(std::uint64_t seed, std::size_t head, const std::vector<std::size_t>& blocks = {}) {
  std::minstd_rand random{static_cast<std::uint32_t>(seed + 1)};
  const auto bytes = [&](std::size_t size) {
    std::string text(size, '\0');
    for (char& byte : text) byte = static_cast<char>(random());
    return Bytes{text};
  };
  Value value{bytes(head)};
  for (const std::size_t size : blocks) value.blocks.push_back(bytes(size));
  return value;
}

inline bool same(const std::optional<Value>& found, const Value& wanted) {
  return found && found->head.view() == wanted.head.view() &&
         std::ranges::equal(found->blocks, wanted.blocks, {}, &Bytes::view, &Bytes::view);
}

/// A Store whose calls wait for their answers.
class SyncStore {
 public:
  explicit SyncStore(const std::string& file, const std::string& build = "build") : store{file, [] {}} {
    store.set_build(build);
  }

  void submit(scheduler::CheckpointRequests orders) {
    store.submit(std::move(orders), [](FunctionId id) { return "f" + std::to_string(number(id)); });
  }
  void put(std::uint64_t key, Value value, std::uint64_t function = 1) {
    const bool large = value.size() > small_value_limit;
    submit({.saves = {{key_of(key), FunctionId{function}, std::move(value), large}}, .lookups = {}, .loads = {}});
  }
  /// Saves `value_of(key, size)` for each key from `first` to `first + count - 1`.
  void fill(std::uint64_t first, std::uint64_t count, std::size_t size, std::uint64_t function = 1) {
    for (std::uint64_t key = first; key < first + count; ++key) put(key, value_of(key, size), function);
  }

  std::optional<Value> get(std::uint64_t key) {
    submit({.saves = {}, .lookups = {key_of(key)}, .loads = {}});
    const std::optional<scheduler::CheckpointHit> found = await(answers.lookups).found;
    if (!found || found->value) return found ? found->value : std::nullopt;
    submit({.saves = {}, .lookups = {}, .loads = {{key_of(key), TaskId{1}, PeerId{1}}}});
    return await(answers.loads).value;
  }

  void flush() {
    REQUIRE(store.flush(std::chrono::seconds{60}));
    collect();
  }
  [[nodiscard]] std::string warnings() {
    flush();
    std::string text;
    for (const std::string& warning : std::exchange(answers.warnings, {})) text += warning + "\n";
    return text;
  }

  Store store;
  Answers answers;

 private:
  void collect() {
    Answers more = store.take_answers();
    answers.take_from(more);
  }
  template <class T>
  T await(std::vector<T>& list) {
    for (collect(); list.empty(); collect()) ::usleep(20);
    return std::exchange(list, {}).front();
  }
};

/// A scratch folder, and the path of a checkpoint in it.
struct CheckpointFolder : ScratchFolder {
  const std::string file = path() / "run.db";

  /// Every file's name and bytes.
  [[nodiscard]] std::map<std::string, std::string> all_files() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{path()}) {
      if (entry.is_regular_file()) files[entry.path()] = read(entry.path());
    }
    return files;
  }
  [[nodiscard]] std::vector<std::string> value_files() const {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : all_files()) {
      if (name.ends_with(".value")) names.push_back(name);
    }
    return names;
  }
  static void overwrite(const std::string& name, std::size_t offset, const std::string& bytes) {
    std::fstream{name, std::ios::in | std::ios::out}.seekp(static_cast<std::streamoff>(offset)) << bytes;
  }
};

/// While this object exists, no file can grow past the given size, as if the disk were full.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { ::setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

}  // namespace weft::detail::checkpoint
