#include "scheduler/checkpoint/tables.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <bit>
#include <cerrno>
#include <ctime>

#include "common/net/handshake.hpp"
#include "common/os/file_descriptor.hpp"
#include "scheduler/checkpoint/files.hpp"

namespace weft::detail::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little, "keys and block sizes are stored as they lie in memory");

constexpr std::uint32_t application_id = 0x57454654;  // "WEFT".
constexpr std::size_t id_length = 16;
// Larger values go in the table `bodies`, so that opening a checkpoint, which reads every key, need not read them.
constexpr std::uint64_t max_in_row_bytes = 128;

constexpr const char* schema = R"(
  CREATE TABLE checkpoint(id TEXT NOT NULL, last_result INTEGER NOT NULL);
  CREATE TABLE sources(id INTEGER PRIMARY KEY, function INTEGER NOT NULL, name TEXT NOT NULL, layout TEXT NOT NULL,
                       build TEXT NOT NULL, results INTEGER NOT NULL, bytes INTEGER NOT NULL,
                       last_saved INTEGER NOT NULL);
  CREATE TABLE results(id INTEGER PRIMARY KEY, key BLOB NOT NULL, source INTEGER NOT NULL, size INTEGER NOT NULL,
                       checksum INTEGER NOT NULL, blocks BLOB, data BLOB);
  CREATE TABLE bodies(id INTEGER PRIMARY KEY, data BLOB NOT NULL);
)";

// These tables are made when they are first needed, so a checkpoint without labels has none.
constexpr const char* notes_schema = R"(
  CREATE TABLE IF NOT EXISTS labels(label BLOB NOT NULL, key BLOB NOT NULL);
  CREATE TABLE IF NOT EXISTS links(parent BLOB NOT NULL, child BLOB NOT NULL);
)";

std::uint32_t big_endian_at(std::string_view header, std::size_t offset) {
  std::uint32_t number = 0;
  for (const char byte : header.substr(offset, 4)) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

template <class T>
Blob blob_of(std::span<const T> items) {
  return {{items.empty() ? nullptr : reinterpret_cast<const char*>(items.data()), items.size_bytes()}};
}

std::int64_t as_number(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

Blob blob_of(const Key& key) { return blob_of(std::span<const Key>{&key, 1}); }

Key key_from(std::string_view bytes) {
  Key key;
  if (bytes.size() != sizeof key) return key;
  std::memcpy(&key.high, bytes.data(), sizeof key.high);
  std::memcpy(&key.low, bytes.data() + sizeof key.high, sizeof key.low);
  return key;
}

// The queries of `scan` and `find` both begin with the columns id, key and size.
Record record_of(const Statement& row) {
  return {.row = static_cast<Row>(row.number(0)),
          .key = key_from(row.bytes(1)),
          .size = static_cast<std::uint64_t>(row.number(2))};
}

Value value_from(const Record& record, std::string_view bytes) {
  if (bytes.size() != record.size) return {};
  Value value = record.allocate_value();
  for_each_part(value, [&](Bytes& part) { bytes.remove_prefix(bytes.copy(part.data(), part.size())); });
  return value;
}

Sql::Mode mode_for(Tables::Access access) {
  if (access == Tables::Access::write) return Sql::Mode::write;
  return access == Tables::Access::write_without_locks ? Sql::Mode::write_without_locks : Sql::Mode::peek;
}

}  // namespace

bool check_header(const std::string& path) {
  constexpr std::string_view magic{"SQLite format 3\0", 16};
  constexpr std::size_t header_size = 100;
  constexpr std::size_t version_offset = 60;
  constexpr std::size_t application_offset = 68;

  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno == ENOENT) return false;
  if (!file) throw system_failure("read", path, errno);
  std::string header(header_size, '\0');
  header.resize(read_fully(file.get(), header.data(), header.size(), path));
  if (header.empty()) return false;
  const bool is_database = header.starts_with(magic);
  if (is_database && header.size() < header_size) {
    throw Error{
        fmt::format("the checkpoint {} is damaged: it ends after {} bytes. It is left as it is. Restore it, or choose "
                    "another name.",
                    path, header.size())};
  }
  if (!is_database || big_endian_at(header, application_offset) != application_id) {
    throw Error{fmt::format("{} is not a weft checkpoint: {}. It is left as it is. Choose another name.", path,
                            is_database ? "it is another program's SQLite database"
                                        : "it is another kind of file, or its start is damaged")};
  }
  if (const std::uint32_t version = big_endian_at(header, version_offset); version != format_version) {
    throw Error{
        fmt::format("the checkpoint {} has format version {}, and this release of weft knows only version {}. It is "
                    "left as it is. Use the newer release that wrote it, or choose another name.",
                    path, version, format_version)};
  }
  return true;
}

Tables::Tables(const std::string& path, Access access) : sql_{path, mode_for(access)} {
  if (access == Access::salvage) sql_.run("PRAGMA writable_schema = ON");
  if (mode_for(access) != Sql::Mode::peek) prepare_for_writing();
  read_summary();
  find_row_.emplace(sql_, "SELECT id, key, size, source, checksum, blocks, data FROM results WHERE id = ?");
  find_body_.emplace(sql_, "SELECT data FROM bodies WHERE id = ?");
}

// A rollback journal is used because, unlike a write-ahead log, it needs no shared memory, and only changed pages go
// into it. Holding the lock between transactions keeps SQLite's cache valid. Truncating the journal instead of deleting
// it saves work for a shared file system's metadata server.
void Tables::prepare_for_writing() {
  sql_.run("PRAGMA locking_mode = EXCLUSIVE");
  const bool is_new = sql_.number("PRAGMA page_count") == 0;
  if (is_new) sql_.run("PRAGMA page_size = 16384");
  sql_.run(
      "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA mmap_size = 0; PRAGMA secure_delete = OFF;"
      "PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON");
  // One transaction creates everything, so that the file is at every moment either empty or marked as a checkpoint.
  transact([&] {
    if (!is_new) return;
    sql_.run(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {} INSERT INTO checkpoint VALUES('{}', 0)",
                    application_id, format_version, schema, make_token().substr(0, id_length)));
  });
}

void Tables::read_summary() {
  Statement about{sql_, "SELECT id, last_result FROM checkpoint"};
  if (about.step()) {
    id_ = about.bytes(0);
    last_row_ = static_cast<Row>(about.number(1));
  }
  // The id is validated because it becomes the name of a folder.
  if (id_.size() != id_length || id_.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw damage_error(sql_.path(), "its id is missing");
  sources_.clear();
  Statement row{sql_, "SELECT id, function, name, layout, build, results, bytes, last_saved FROM sources"};
  while (row.step()) {
    sources_[static_cast<std::uint32_t>(row.number(0))] = {FunctionId{static_cast<std::uint64_t>(row.number(1))},
                                                           std::string{row.bytes(2)},
                                                           std::string{row.bytes(3)},
                                                           std::string{row.bytes(4)},
                                                           static_cast<std::uint64_t>(row.number(5)),
                                                           static_cast<std::uint64_t>(row.number(6)),
                                                           row.number(7)};
  }
}

void Tables::transact(const std::function<void()>& work) {
  for (std::optional<Statement>* reader : {&find_row_, &find_body_}) {
    if (*reader) (*reader)->reset();
  }
  try {
    sql_.run("BEGIN EXCLUSIVE");
    work();
    sql_.run("COMMIT");
  } catch (const StorageError&) {
    sql_.roll_back();
    throw;
  }
}

void Tables::scan(const std::function<void(const Record&)>& visit) {
  std::uint64_t expected = 0;
  for (const auto& [id, source] : sources_) expected += source.results;
  std::uint64_t found = 0;
  Row previous = 0;
  Statement row{sql_, "SELECT id, key, size FROM results"};
  for (; row.step(); ++found) {
    const Record record = record_of(row);
    if (record.row <= previous || record.row > last_row_)
      throw damage_error(sql_.path(), "its results are out of order");
    previous = record.row;
    visit(record);
  }
  if (found != expected)
    throw damage_error(sql_.path(), fmt::format("it should have {} results, but has {}", expected, found));
}

std::optional<Record> Tables::find(Row row, std::uint64_t value_limit) {
  Statement& found = find_row_.value().with(std::int64_t{row});
  if (!found.step()) return std::nullopt;
  Record record = record_of(found);
  record.source = static_cast<std::uint32_t>(found.number(3));
  record.checksum = static_cast<std::uint64_t>(found.number(4));
  if (const std::string_view sizes = found.bytes(5); sizes.size() >= sizeof(std::uint64_t)) {
    record.blocks.resize(sizes.size() / sizeof(std::uint64_t));
    std::memcpy(record.blocks.data(), sizes.data(), record.blocks.size() * sizeof(std::uint64_t));
  }
  if (record.has_file() || record.size > value_limit) return record;
  if (record.size <= max_in_row_bytes) {
    record.value = value_from(record, found.bytes(6));
  } else if (Statement& body = find_body_.value().with(std::int64_t{row}); body.step()) {
    record.value = value_from(record, body.bytes(0));
  }
  return record;
}

void Tables::scan_notes(const std::function<void(LabelNotes)>& visit) {
  constexpr std::size_t batch_size = 4096;
  if (sql_.number("SELECT count(*) FROM sqlite_master WHERE name = 'labels'") == 0) return;
  LabelNotes notes;
  for (Statement row{sql_, "SELECT label, key FROM labels"}; row.step();) {
    notes.labels.push_back({std::string{row.bytes(0)}, key_from(row.bytes(1))});
    if (notes.labels.size() == batch_size) visit(std::exchange(notes, {}));
  }
  visit(std::exchange(notes, {}));
  for (Statement row{sql_, "SELECT parent, child FROM links"}; row.step();) {
    notes.links.push_back({key_from(row.bytes(0)), key_from(row.bytes(1))});
    if (notes.links.size() == batch_size) visit(std::exchange(notes, {}));
  }
  visit(std::move(notes));
}

void Tables::insert(const LabelNotes& notes) {
  if (notes.empty()) return;
  sql_.run(notes_schema);
  Statement label_row{sql_, "INSERT INTO labels VALUES(?, ?)"};
  for (const LabelNotes::Label& label : notes.labels) label_row.with(Blob{label.text}, blob_of(label.call)).step();
  Statement link_row{sql_, "INSERT INTO links VALUES(?, ?)"};
  for (const LabelNotes::Link& link : notes.links) link_row.with(blob_of(link.parent), blob_of(link.child)).step();
}

void Tables::insert(std::span<const Record> records) {
  // OR REPLACE allows for a retry of a commit that reported an error but had in fact succeeded.
  Statement row{sql_, "INSERT OR REPLACE INTO results VALUES(?, ?, ?, ?, ?, ?, ?)"};
  Statement body{sql_, "INSERT OR REPLACE INTO bodies VALUES(?, ?)"};
  std::string joined;
  for (const Record& record : records) {
    Blob data{record.value.head.view()};
    if (!record.has_file() && !record.blocks.empty()) {
      joined.clear();
      for_each_part(record.value, [&](const Bytes& part) { joined += part.view(); });
      data = {joined};
    }
    const bool in_row = record.size <= max_in_row_bytes;
    row.with(std::int64_t{record.row}, blob_of(record.key), std::int64_t{record.source}, as_number(record.size),
             as_number(record.checksum), blob_of<std::uint64_t>(record.blocks), in_row ? data : Blob{})
        .step();
    if (!in_row && !record.has_file()) body.with(std::int64_t{record.row}, data).step();
  }
}

void Tables::commit(std::span<const Record> added, std::span<const Record> removed, const Sources& sources,
                    const LabelNotes& notes) {
  Sources changed;
  const auto source_of = [&](const Record& record) -> Source& {
    const auto [place, is_new] = changed.try_emplace(record.source);
    if (is_new) place->second = (sources_.contains(record.source) ? sources_ : sources).at(record.source);
    return place->second;
  };
  const std::int64_t now = std::time(nullptr);
  Row last_row = last_row_;
  for (const Record& record : added) {
    Source& source = source_of(record);
    ++source.results;
    source.bytes += record.size;
    source.last_saved = now;
    last_row = std::max(last_row, record.row);
  }
  for (const Record& record : removed) {
    Source& source = source_of(record);
    --source.results;
    source.bytes -= std::min(source.bytes, record.size);
  }

  transact([&] {
    for (const Record& record : removed)
      sql_.run(fmt::format("DELETE FROM results WHERE id = {0}; DELETE FROM bodies WHERE id = {0}", record.row));
    insert(added);
    insert(notes);
    Statement update{sql_, "INSERT OR REPLACE INTO sources VALUES(?, ?, ?, ?, ?, ?, ?, ?)"};
    for (const auto& [id, source] : changed) {
      update
          .with(std::int64_t{id}, as_number(number(source.function)), source.name, source.layout, source.build,
                as_number(source.results), as_number(source.bytes), source.last_saved)
          .step();
    }
    Statement{sql_, "UPDATE checkpoint SET last_result = ?"}.with(std::int64_t{last_row}).step();
  });
  last_row_ = last_row;
  for (auto& [id, source] : changed) sources_[id] = std::move(source);
}

void Tables::forget(const std::string& name) {
  const std::string matching = "FROM results WHERE source IN (SELECT id FROM sources WHERE name = ?)";
  transact([&] {
    for (const std::string& text : {"DELETE FROM bodies WHERE id IN (SELECT id " + matching + ")", "DELETE " + matching,
                                    std::string{"DELETE FROM sources WHERE name = ?"}}) {
      Statement{sql_, text.c_str()}.with(name).step();
    }
  });
  read_summary();
}

void Tables::forget_labels(const std::set<std::string>& labels) {
  transact([&] {
    for (const std::string& label : labels)
      Statement{sql_, "DELETE FROM labels WHERE label = ?"}.with(Blob{label}).step();
    sql_.run("DELETE FROM sources WHERE results = 0");
  });
  read_summary();
}

}  // namespace weft::detail::checkpoint
