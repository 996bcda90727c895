#include "scheduler/checkpoint/upkeep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "common/base/text.hpp"
#include "scheduler/checkpoint/vault.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

// False if it is empty, as when its first run was killed at once.
bool must_be_checkpoint(const Paths& paths) {
  if (!fs::exists(paths.file))
    throw Error{fmt::format("there is no checkpoint {}. A run with --checkpoint makes one.", paths.file)};
  return check_header(paths.file);
}

bool has_open_commit(const Paths& paths) {
  std::error_code error;
  return fs::file_size(paths.journal, error) > 0 && !error;
}

// A commit that is under way may make the file seem damaged.
template <class Read>
auto peek(const Paths& paths, Read read) {
  constexpr int max_tries = 40;
  for (int tries = 1;; ++tries) {
    try {
      Tables tables{paths.file, Tables::Access::peek};
      return read(tables);
    } catch (const Trouble&) {
      if (!has_open_commit(paths) && (tries > 2 || !Lease::owner_of(paths))) throw;
      if (tries == max_tries) break;
      std::this_thread::sleep_for(std::chrono::milliseconds{25});
    }
  }
  Vault vault{paths};  // Its writer was killed in that commit, or else this says who it is.
  return read(vault.tables());
}

std::vector<Holding> holdings_of(const Sources& sources) {
  std::map<std::string, Holding> by_name;
  for (const auto& [id, source] : sources) {
    Holding& holding = by_name[source.name];
    holding.function = source.name;
    holding.layout = source.layout;
    holding.results += source.results;
    holding.bytes += source.bytes;
    holding.last_saved = std::max(holding.last_saved, source.last_saved);
    if (std::ranges::count(holding.builds, source.build) == 0) holding.builds.push_back(source.build);
  }
  std::vector<Holding> holdings;
  holdings.reserve(by_name.size());
  for (auto& [name, holding] : by_name) holdings.push_back(std::move(holding));
  return holdings;
}

std::optional<Record> read_sound(Tables& tables, const ValueFiles& files, Row row, std::uint64_t& seen) {
  std::optional<Record> record;
  try {
    record = tables.find(row, smallest_file);
  } catch (const Trouble& trouble) {
    if (trouble.kind != Trouble::Kind::damaged) throw;
  }
  if (!record) return std::nullopt;
  ++seen;
  if (!tables.sources().contains(record->source)) return std::nullopt;
  if (!record->has_file()) return record->matches(record->value) ? record : std::nullopt;
  std::optional<Value> value = files.read(*record);
  if (!value) return std::nullopt;
  record->value = std::move(*value);
  return record;
}

// Each row is asked for by its number, so that a bad page costs only the rows on it.
Census visit_sound(const Paths& paths, const std::function<void(Record, const Sources&)>& visit) {
  if (!must_be_checkpoint(paths)) return {};
  if (Lease::owner_of(paths) || has_open_commit(paths)) {
    try {
      const Vault recovered{paths};
    } catch (const Trouble& trouble) {
      if (trouble.kind != Trouble::Kind::damaged) throw;
    }
  }
  std::optional<Tables> tables;
  try {
    tables.emplace(paths.file, Tables::Access::salvage);
  } catch (const Trouble& trouble) {
    if (trouble.kind != Trouble::Kind::damaged) throw;
    throw Error{
        fmt::format("the checkpoint {} is damaged where it lists its functions, so nothing in it can be used. "
                    "Restore it from a copy, or start another.",
                    paths.file)};
  }
  const ValueFiles files{paths, tables->id()};
  std::uint64_t expected = 0;
  for (const auto& [id, source] : tables->sources()) expected += source.results;
  std::uint64_t seen = 0;
  std::uint64_t sound = 0;
  for (Row row = 0; row < tables->last_row() && seen < expected;) {
    if (std::optional<Record> record = read_sound(*tables, files, ++row, seen)) {
      ++sound;
      visit(std::move(*record), tables->sources());
    }
  }
  return {sound, expected - sound};
}

}  // namespace

Contents list(const std::string& file) {
  const Paths paths{file};
  Contents contents{paths.file, format_version, std::nullopt, {}};
  if (must_be_checkpoint(paths)) {
    contents.holdings = peek(paths, [&](Tables& tables) {
      // A writer would be a commit further by the end of the scan.
      if (!Lease::owner_of(paths)) tables.scan([](const Record&) {});
      return holdings_of(tables.sources());
    });
  }
  contents.locked_by = Lease::owner_of(paths);
  return contents;
}

std::vector<Holding> forget(const std::string& file, const std::vector<std::string>& functions) {
  const Paths paths{file};
  must_be_checkpoint(paths);
  Vault vault{paths};
  vault.tables().scan([](const Record&) {});  // A damaged file is not written to.
  std::vector<Holding> holdings = holdings_of(vault.tables().sources());
  std::vector<std::string> names;
  names.reserve(holdings.size());
  for (const Holding& holding : holdings) names.push_back(holding.function);
  for (const std::string& function : functions) {
    if (std::ranges::count(names, function) != 0) continue;
    throw Error{printable(fmt::format("the checkpoint {} has no results of a function called \"{}\". It has {}.",
                                      paths.file, shortened(function, 200),
                                      names.empty() ? "none at all" : "those of " + shortened(joined(names), 1000)))};
  }
  for (const std::string& function : functions) vault.tables().forget(function);
  vault.take_stock([](const Record&) {});
  std::erase_if(holdings, [&](const Holding& holding) { return std::ranges::count(functions, holding.function) == 0; });
  return holdings;
}

Census check(const std::string& file) {
  return visit_sound(Paths{file}, [](const Record&, const Sources&) {});
}

Census salvage(const std::string& file, const std::string& new_file) {
  constexpr std::size_t batch_size = 4096;
  const Paths new_paths{new_file};
  if (fs::exists(new_paths.file))
    throw Error{fmt::format("{} exists. Name a new file to salvage into.", new_paths.file)};
  std::optional<Vault> vault;
  std::vector<Record> batch;
  Sources sources;
  Row last_row = 0;
  const std::atomic<bool> never_give_up{false};
  const Census census = visit_sound(Paths{file}, [&](Record record, const Sources& old_sources) {
    if (!vault) {
      vault.emplace(new_paths);
      for (const auto& [id, old] : old_sources) sources[id] = {old.function, old.name, old.layout, old.build};
    }
    record.row = ++last_row;
    if (record.has_file()) {
      vault->write_file(record, never_give_up);
      record.value = {};
    }
    batch.push_back(std::move(record));
    if (batch.size() == batch_size) vault->commit(std::exchange(batch, {}), {}, sources);
  });
  (vault ? *vault : vault.emplace(new_paths)).commit(batch, {}, sources);
  return census;
}

}  // namespace weft::detail::checkpoint
