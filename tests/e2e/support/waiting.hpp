#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

namespace e2e {

using namespace std::chrono_literals;

/// How long a test waits for something that should happen. A loaded machine must not be mistaken for a fault.
inline constexpr auto connect_timeout = 30s;

/// Polls until `condition` holds. Throws std::runtime_error, naming `what`, if it still does not after `limit`.
void wait_until(const std::string& what, const std::function<bool()>& condition,
                std::chrono::milliseconds limit = connect_timeout);

/// A counter in a file, through which tests and their tasks signal each other without weft. It can be an argument.
struct Tally {
  std::string path;

  void add() const;
  [[nodiscard]] long count() const;
  /// Waits until it has been added to that often.
  void await(long wanted = 1) const;
  /// The process that made the `number`th addition, counted from 1. Waits for it.
  [[nodiscard]] pid_t adder(long number = 1) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(path);
  }
};

/// The file's bytes, or none if it cannot be read.
[[nodiscard]] std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& bytes);

}  // namespace e2e
