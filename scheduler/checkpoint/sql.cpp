#include "scheduler/checkpoint/sql.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>

#include "common/base/text.hpp"
#include "scheduler/checkpoint/files.hpp"

namespace weft::detail::checkpoint {
namespace {

// How long a write waits for another program that is reading the file.
constexpr int busy_timeout_ms = 3000;

std::string uri_of(const std::string& path, Sql::Mode mode) {
  std::string uri = "file://";
  for (const char letter : path)
    uri += letter == '%' || letter == '?' || letter == '#' ? fmt::format("%{:02x}", +letter) : std::string{letter};
  return uri + (mode == Sql::Mode::peek ? "?immutable=1" : mode == Sql::Mode::write ? "" : "?vfs=unix-none");
}

}  // namespace

Sql::Sql(std::string path, Mode mode) : path_{std::move(path)}, connection_{nullptr, sqlite3_close_v2} {
  const int access = mode == Mode::peek ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(uri_of(path_, mode).c_str(), &opened, access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  if (status != SQLITE_OK) fail();
  sqlite3_busy_timeout(opened, busy_timeout_ms);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
}

void Sql::fail() const {
  const int error_number = sqlite3_system_errno(connection_.get());
  const char* const message = sqlite3_errmsg(connection_.get());
  switch (sqlite3_errcode(connection_.get()) & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:  // weft's statements are valid, so this error means that the schema is damaged.
    case SQLITE_CONSTRAINT:
      throw damage_error(path_, fmt::format("SQLite says \"{}\"", printable(shortened(message, 200))));
    case SQLITE_FULL:
      throw system_failure("write", path_, ENOSPC);
    case SQLITE_READONLY:
      throw system_failure("write", path_, EACCES);
    case SQLITE_BUSY:
      throw StorageError{
          StorageError::Kind::transient,
          fmt::format("the checkpoint {} is in use: another program, such as sqlite3, has locked it. End "
                      "that, or use a copy of the file.",
                      path_)};
    default:
      if (error_number != 0) throw system_failure("use", path_, error_number);
      throw StorageError{
          StorageError::Kind::transient,
          fmt::format("cannot use the checkpoint {}: SQLite says \"{}\". Check that its disk is not full, "
                      "and that its path is shorter than 500 bytes.",
                      path_, message)};
  }
}

void Sql::run(const std::string& statements) {
  if (sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

std::int64_t Sql::number(const char* query) {
  Statement statement{*this, query};
  return statement.step() ? statement.number(0) : 0;
}

void Sql::roll_back() noexcept {
  if (sqlite3_get_autocommit(connection_.get()) == 0)
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

bool Sql::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

Statement::Statement(Sql& sql, const char* text) : sql_{sql}, statement_{nullptr, sqlite3_finalize} {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(sql.connection_.get(), text, -1, &prepared, nullptr) != SQLITE_OK) sql.fail();
  statement_.reset(prepared);
}

bool Statement::step() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) sql_.fail();
  return status == SQLITE_ROW;
}

void Statement::reset() { sqlite3_reset(statement_.get()); }

std::int64_t Statement::number(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string_view Statement::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Statement::bind(int index, std::int64_t number) { sqlite3_bind_int64(statement_.get(), index, number); }

void Statement::bind(int index, const std::string& text) {
  sqlite3_bind_text(statement_.get(), index, text.data(), static_cast<int>(text.size()), SQLITE_STATIC);
}

void Statement::bind(int index, Blob blob) {
  sqlite3_bind_blob(statement_.get(), index, blob.bytes.data(), static_cast<int>(blob.bytes.size()), SQLITE_STATIC);
}

}  // namespace weft::detail::checkpoint
