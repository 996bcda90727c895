#pragma once

#include <list>
#include <string>

#include <weft/weft.hpp>

#include "common/net/address.hpp"
#include "tests/e2e/by_hand/process.hpp"
#include "tests/e2e/support/sandbox.hpp"

namespace e2e {

[[nodiscard]] std::string this_program();

/// The command lines of the `weft` command, and of a one-slot worker of this program.
[[nodiscard]] Words weft_command(const Words& arguments);
[[nodiscard]] Words worker_command(const std::string& scheduler_file, const std::string& name);

/// A scheduler and workers, started by hand with the `weft` command.
class Cluster {
 public:
  /// Returns once the scheduler has written its file.
  explicit Cluster(const Sandbox& sandbox, const Words& flags = {}, const std::string& host = "127.0.0.1");

  /// Starts a one-slot worker and returns its supervisor once it has joined.
  Process& add_worker(const std::string& name, const Words& flags = {});

  [[nodiscard]] weft::Client connect() const;

  [[nodiscard]] Process& scheduler() { return scheduler_; }
  [[nodiscard]] const std::string& file() const { return file_; }
  /// A text field of the scheduler file.
  [[nodiscard]] std::string field(const std::string& key) const;
  [[nodiscard]] weft::detail::Address address() const { return weft::detail::Address::parse(field("address")); }

  /// Writes a copy of the scheduler file with one field changed, and returns its path.
  [[nodiscard]] std::string altered_file(const std::string& key, const std::string& value) const;
  /// The same, with the address changed to this port on loopback.
  [[nodiscard]] std::string redirected_file(int port) const;

 private:
  std::string file_;
  Process scheduler_;
  std::list<Process> workers_;
};

}  // namespace e2e
