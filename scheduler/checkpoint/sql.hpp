#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

/// A thin wrapper of SQLite, whose errors it throws as StorageError. One thread at a time may use a connection and its
/// statements.
namespace weft::detail::checkpoint {

/// A connection to one database file.
class Sql {
 public:
  enum class Mode {
    write,
    write_without_locks,
    peek,  ///< Takes no lock and ignores the journal, so it can neither hinder nor harm a writer.
  };

  Sql(std::string path, Mode mode);

  void run(const std::string& statements);
  /// Returns the first column of the query's first row, or zero if there is no row.
  [[nodiscard]] std::int64_t number(const char* query);
  /// Rolls back the open transaction, if there is one, and ignores any failure.
  void roll_back() noexcept;
  /// Whether the file has been removed or replaced since it was opened.
  [[nodiscard]] bool has_moved() const;
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  friend class Statement;

  [[noreturn]] void fail() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

/// A parameter whose bytes are not copied, and so must stay valid until the statement has run. A null view binds NULL.
struct Blob {
  std::string_view bytes;
};

/// A prepared statement.
class Statement {
 public:
  Statement(Sql& sql, const char* text);

  /// Resets the statement and binds these parameters.
  template <class... Parameters>
  Statement& with(const Parameters&... parameters) {
    reset();
    [[maybe_unused]] int index = 0;
    (bind(++index, parameters), ...);
    return *this;
  }
  /// Returns true if the statement has produced a row.
  bool step();
  void reset();

  [[nodiscard]] std::int64_t number(int column) const;
  /// The bytes are valid until the next step.
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  void bind(int index, std::int64_t number);
  void bind(int index, const std::string& text);
  void bind(int index, Blob blob);

  Sql& sql_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

}  // namespace weft::detail::checkpoint
