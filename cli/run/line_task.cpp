#include "cli/run/line_task.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include <weft/task.hpp>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/file_descriptor.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"
#include "worker/task_api/exec.hpp"

namespace weft::detail::cli {

/// Thrown by the task of a command that fails. The dashboard shows this type's name, and `outcome_of` looks for it.
struct LineFailed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace {

constexpr std::size_t lines_per_folder = 1000;
constexpr std::array suffixes{".out", ".err"};

/// One command's .out and .err files. Each is created only when its first byte comes, since creating files is the
/// slowest operation of a shared file system.
class OutputFiles {
 public:
  explicit OutputFiles(std::string stem) : stem_{std::move(stem)} {}

  void append(int stream, std::string_view text) {
    FileDescriptor& file = files_.at(stream - 1);
    const std::string path = stem_ + suffixes.at(stream - 1);
    const auto open = [&] {
      file = FileDescriptor{::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    };
    if (!file) open();
    if (!file && errno == ENOENT && (::mkdir(path.substr(0, path.rfind('/')).c_str(), 0777) == 0 || errno == EEXIST))
      open();
    if (!file || !write_all(file.get(), text)) throw write_error(path);
  }

  void erase() {
    files_ = {};
    for (const char* suffix : suffixes) ::unlink((stem_ + suffix).c_str());
  }

  /// Returns whether any file was created. Throws Error, since NFS may report a full disk only when a file is closed.
  bool close() {
    const bool any = files_[0] || files_[1];
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (files_[i] && ::close(files_[i].release()) != 0) throw write_error(stem_ + suffixes.at(i));
    }
    return any;
  }

 private:
  static Error write_error(const std::string& path) {
    return Error{fmt::format("cannot write {}: {}. --output must name a folder with room, which every node sees.", path,
                             error_text(errno))};
  }

  std::string stem_;
  std::array<FileDescriptor, 2> files_;
};

LineOutcome run_line(std::size_t number, const std::string& text, const RunPaths& paths,
                     std::optional<double> timeout) {
  OutputFiles files{paths.stem_for(number)};
  const int attempt = this_task::attempt();
  if (attempt > 0) files.erase();
  ExecOptions options{.folder = paths.folder, .output_limit = 0};
  if (timeout) options.timeout = std::chrono::duration<double>{*timeout};
  exec::Execution execution =
      exec::execute({paths.shell, "-c", text}, options,
                    {[&](int stream, std::string_view bytes) { files.append(stream, bytes); }, [&] { files.erase(); }});

  // The command's background processes were killed before they finished, so the command must not count as a success.
  if (execution.ending.empty() && execution.stragglers != 0) {
    execution.ending = "left processes running that had to be ended";
    execution.end_of_errors = "Remove the & that puts them in the background, or end the line with `wait`.";
  }
  const std::string summary =
      fmt::format("{}{} on {}{}", execution.ending.empty() ? "succeeded" : execution.ending,
                  execution.result.timed_out ? "" : " after " + format_duration(execution.duration),
                  this_task::worker_name(), attempt == 0 ? "" : fmt::format(", on try {}", attempt + 1));
  const bool has_output = files.close();
  if (execution.ending.empty()) return {true, has_output, summary};
  throw LineFailed{fmt::format("line {} {}\n{}", number, summary, execution.end_of_errors)};
}
WEFT_TASK(run_line, "command");

}  // namespace

std::string RunPaths::stem_for(std::size_t line) const {
  return fmt::format("{}/{}/{}", output, line / lines_per_folder, line);
}

// The timeout applies to the command rather than to the task, since a task's timeout would lose the command's last
// output.
Future<LineOutcome> submit_line(const Client& client, const Line& line, const RunPaths& paths) {
  TaskOptions options = line.options->task;
  std::optional<double> timeout;
  if (options.timeout) timeout = std::exchange(options.timeout, std::nullopt)->count();
  const bool plain = !options.cpus && !options.gpus && !options.memory && !options.retries && options.resources.empty();
  return (plain ? client : client.with(options)).submit(run_line, line.number, line.text, paths, timeout);
}

LineOutcome outcome_of(const Future<LineOutcome>& future, const Line& line, const RunPaths& paths) {
  try {
    return future.get();
  } catch (const ConnectionLost&) {
    throw;
  } catch (const Error& error) {
    const auto exists = [&](const char* suffix) {
      return ::access((paths.stem_for(line.number) + suffix).c_str(), F_OK) == 0;
    };
    const bool has_output = std::ranges::any_of(suffixes, exists);
    const std::string text = error.what();
    const std::string prefix = fmt::format("LineFailed: line {} ", line.number);
    const std::size_t start = text.find(prefix);
    if (start == std::string::npos) {
      const bool never_ran = dynamic_cast<const Unschedulable*>(&error) != nullptr;
      return {false, has_output, never_ran ? "fits no worker" : "could not be run to its end", text};
    }
    const std::string rest = text.substr(start + prefix.size());
    const std::size_t line_end = std::min(rest.find('\n'), rest.size());
    return {false, has_output, rest.substr(0, line_end), std::string{trimmed(std::string_view{rest}.substr(line_end))}};
  }
}

}  // namespace weft::detail::cli
