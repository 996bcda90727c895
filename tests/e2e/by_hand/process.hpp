#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"

namespace e2e {

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

[[nodiscard]] Words operator+(Words first, const Words& second);

/// A child in a process group of its own, as a shell would start it. It is killed when this is dropped, and what it
/// wrote is then copied to our standard error, where CTest shows it for a case that failed.
class Process {
 public:
  explicit Process(Words words, const Variables& variables = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running();
  /// Waits for its end. As in a shell, a signal gives 128 plus its number.
  int exit_status();

  [[nodiscard]] std::string output() const;
  [[nodiscard]] std::string errors() const;
  /// Waits until its standard error has this text.
  void await_error_text(const std::string& text) const;

 private:
  Words words_;
  weft::detail::FileDescriptor output_;
  weft::detail::FileDescriptor errors_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// Runs a system tool to its end and returns its output. Throws if it fails.
std::string run_tool(const Words& words);

}  // namespace e2e
