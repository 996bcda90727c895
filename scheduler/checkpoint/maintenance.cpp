#include "scheduler/checkpoint/maintenance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <thread>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "scheduler/checkpoint/database.hpp"
#include "scheduler/checkpoint/labels.hpp"

namespace weft::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

// Returns false if the file is empty, as it is when its first run was killed at once.
bool require_checkpoint(const Paths& paths) {
  if (!fs::exists(paths.file))
    throw Error{fmt::format("there is no checkpoint {}. A run with --checkpoint makes one.", paths.file)};
  return check_header(paths.file);
}

bool has_open_commit(const Paths& paths) {
  std::error_code error;
  return fs::file_size(paths.journal, error) > 0 && !error;
}

// Calls `read` on the tables without locking them. A commit in progress may make the file seem damaged, so it retries.
template <class Read>
auto peek(const Paths& paths, Read read) {
  constexpr int max_tries = 40;
  for (int tries = 1;; ++tries) {
    try {
      Tables tables{paths.file, Tables::Access::peek};
      return read(tables);
    } catch (const StorageError&) {
      if (!has_open_commit(paths) && (tries > 2 || !Lease::owner_of(paths))) throw;
      if (tries == max_tries) break;
      std::this_thread::sleep_for(std::chrono::milliseconds{25});
    }
  }
  // Either the writer was killed during the commit, and opening rolls that back, or opening throws and names the
  // writer.
  Database database{paths};
  return read(database.tables());
}

std::vector<FunctionSummary> summarize(const Sources& sources) {
  std::map<std::string, FunctionSummary> by_name;
  for (const auto& [id, source] : sources) {
    FunctionSummary& summary = by_name[source.name];
    summary.function = source.name;
    summary.layout = source.layout;
    summary.results += source.results;
    summary.bytes += source.bytes;
    summary.last_saved = std::max(summary.last_saved, source.last_saved);
    if (std::ranges::count(summary.builds, source.build) == 0) summary.builds.push_back(source.build);
  }
  std::vector<FunctionSummary> summaries;
  summaries.reserve(by_name.size());
  for (auto& [name, summary] : by_name) summaries.push_back(std::move(summary));
  return summaries;
}

LabelNotes read_notes(Tables& tables) {
  LabelNotes all;
  tables.scan_notes([&](LabelNotes notes) { all.take_from(notes); });
  return all;
}

// A label is named as it is listed, because a command line cannot give every text.
std::set<std::string> labels_named(const std::vector<std::string>& names, const LabelNotes& notes, const Paths& paths) {
  const std::set<std::string> wanted{names.begin(), names.end()};
  std::set<std::string> missing = wanted;
  std::set<std::string> labels;
  for (const LabelNotes::Label& label : notes.labels) {
    const std::string name{trimmed(printable(label.text))};
    if (!wanted.contains(name)) continue;
    missing.erase(name);
    labels.insert(label.text);
  }
  if (missing.empty()) return labels;
  throw Error{printable(
      fmt::format("the checkpoint {} has no label \"{}\". {}", paths.file, shortened(*missing.begin(), 200),
                  notes.labels.empty()
                      ? "It has none at all: it keeps those of durable tasks, and of tasks with durable descendants."
                      : "See those that it has with --labels."))};
}

void forget_labelled(Database& database, LabelNotes notes, const std::set<std::string>& labels) {
  const absl::flat_hash_set<Key> calls = calls_to_forget(std::move(notes), labels);
  Tables& tables = database.tables();
  std::vector<Record> removed;
  tables.scan([&](const Record& record) {
    if (!calls.contains(record.key)) return;
    std::optional<Record> whole = tables.find(record.row, 0);
    if (!whole || !tables.sources().contains(whole->source))
      throw damage_error(database.paths().file, "a result has no function");
    removed.push_back(std::move(*whole));
  });
  database.commit({}, removed, {});
  tables.forget_labels(labels);  // This comes last, so that the command can be repeated if it is cut short.
}

// The labels and links that can still be read.
void copy_notes(const Paths& from, Database& to) {
  LabelNotes all;
  try {
    Tables tables{from.file, Tables::Access::salvage};
    tables.scan_notes([&](LabelNotes notes) { all.take_from(notes); });
  } catch (const StorageError& error) {
    if (error.kind != StorageError::Kind::damaged) throw;
    log::warning("some labels of the checkpoint {} are damaged. --forget-label will miss their results in the copy.",
                 from.file);
  }
  to.commit({}, {}, {}, all);
}

std::optional<Record> read_intact(Tables& tables, const ValueFiles& files, Row row, std::uint64_t& seen) {
  std::optional<Record> record;
  try {
    record = tables.find(row, min_file_value_bytes);
  } catch (const StorageError& error) {
    if (error.kind != StorageError::Kind::damaged) throw;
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

// Each row is looked up by its number, and not scanned, so that a damaged page loses only the rows on that page.
CheckResult visit_intact(const Paths& paths, const std::function<void(Record, const Sources&)>& visit) {
  if (!require_checkpoint(paths)) return {};
  if (Lease::owner_of(paths) || has_open_commit(paths)) {
    try {
      const Database recovered{paths};
    } catch (const StorageError& error) {
      if (error.kind != StorageError::Kind::damaged) throw;
    }
  }
  std::optional<Tables> tables;
  try {
    tables.emplace(paths.file, Tables::Access::salvage);
  } catch (const StorageError& error) {
    if (error.kind != StorageError::Kind::damaged) throw;
    throw Error{
        fmt::format("the checkpoint {} is damaged where it lists its functions, so nothing in it can be used. "
                    "Restore it from a copy, or start another.",
                    paths.file)};
  }
  const ValueFiles files{paths, tables->id()};
  std::uint64_t expected = 0;
  for (const auto& [id, source] : tables->sources()) expected += source.results;
  std::uint64_t seen = 0;
  std::uint64_t intact = 0;
  for (Row row = 0; row < tables->last_row() && seen < expected;) {
    if (std::optional<Record> record = read_intact(*tables, files, ++row, seen)) {
      ++intact;
      visit(std::move(*record), tables->sources());
    }
  }
  return {intact, expected - intact};
}

}  // namespace

Contents list(const std::string& file) {
  const Paths paths{file};
  Contents contents{paths.file, format_version, std::nullopt, {}};
  if (require_checkpoint(paths)) {
    contents.summaries = peek(paths, [&](Tables& tables) {
      // The scan is skipped while there is a writer, whose commits would make the row count differ from the totals.
      if (!Lease::owner_of(paths)) tables.scan([](const Record&) {});
      return summarize(tables.sources());
    });
  }
  contents.locked_by = Lease::owner_of(paths);
  return contents;
}

std::map<std::string, std::uint64_t> list_labels(const std::string& file) {
  const Paths paths{file};
  std::map<std::string, std::uint64_t> calls;
  if (!require_checkpoint(paths)) return calls;
  for (const LabelNotes::Label& label : KnownNotes{}.add(peek(paths, read_notes)).labels) ++calls[label.text];
  return calls;
}

std::vector<FunctionSummary> forget(const std::string& file, const std::vector<std::string>& functions,
                                    const std::vector<std::string>& labels) {
  const Paths paths{file};
  require_checkpoint(paths);
  Database database{paths};
  database.tables().scan([](const Record&) {});  // Throws if the file is damaged, before anything is written.
  std::vector<FunctionSummary> summaries = summarize(database.tables().sources());
  std::vector<std::string> names;
  names.reserve(summaries.size());
  for (const FunctionSummary& summary : summaries) names.push_back(summary.function);
  for (const std::string& function : functions) {
    if (std::ranges::count(names, function) != 0) continue;
    throw Error{printable(fmt::format("the checkpoint {} has no results of a function called \"{}\". It has {}.",
                                      paths.file, shortened(function, 200),
                                      names.empty() ? "none at all" : "those of " + shortened(joined(names), 1000)))};
  }
  if (!labels.empty()) {
    LabelNotes notes = read_notes(database.tables());
    const std::set<std::string> found = labels_named(labels, notes, paths);
    forget_labelled(database, std::move(notes), found);
  }
  for (const std::string& function : functions) database.tables().forget(function);
  database.scan_and_clean([](const Record&) {});
  for (const FunctionSummary& left : summarize(database.tables().sources())) {
    FunctionSummary& gone = *std::ranges::lower_bound(summaries, left.function, {}, &FunctionSummary::function);
    gone.results -= left.results;
    gone.bytes -= left.bytes;
  }
  std::erase_if(summaries, [](const FunctionSummary& summary) { return summary.results == 0; });
  return summaries;
}

CheckResult check(const std::string& file) {
  return visit_intact(Paths{file}, [](const Record&, const Sources&) {});
}

CheckResult salvage(const std::string& file, const std::string& new_file) {
  constexpr std::size_t batch_size = 4096;
  const Paths new_paths{new_file};
  if (fs::exists(new_paths.file))
    throw Error{fmt::format("{} exists. Name a new file to salvage into.", new_paths.file)};
  std::optional<Database> database;
  std::vector<Record> batch;
  Sources sources;
  Row last_row = 0;
  const std::atomic<bool> never_cancelled{false};
  const CheckResult result = visit_intact(Paths{file}, [&](Record record, const Sources& old_sources) {
    if (!database) {
      database.emplace(new_paths);
      for (const auto& [id, old] : old_sources) sources[id] = {old.function, old.name, old.layout, old.build};
    }
    record.row = ++last_row;
    if (record.has_file()) {
      database->write_file(record, never_cancelled);
      record.value = {};
    }
    batch.push_back(std::move(record));
    if (batch.size() == batch_size) database->commit(std::exchange(batch, {}), {}, sources);
  });
  Database& copy = database ? *database : database.emplace(new_paths);
  copy.commit(batch, {}, sources);
  if (result.intact != 0) copy_notes(Paths{file}, copy);
  return result;
}

}  // namespace weft::detail::checkpoint
