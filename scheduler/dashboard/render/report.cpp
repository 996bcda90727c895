#include "scheduler/dashboard/render/report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include <weft/error.hpp>

#include "common/os/limits.hpp"
#include "scheduler/dashboard/render/page.hpp"

namespace weft::detail::dashboard {
namespace {

constexpr SavedRunLimits report_limits{.lanes = max_recent_workers, .log_bytes = std::size_t{64} << 20};

Error cannot_write(const std::string& path, int error) {
  return Error{fmt::format("cannot write the report {}: {}. Name a file in a folder that you can write to.", path,
                           error_text(error))};
}

}  // namespace

void check_report_path(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw cannot_write(path, EISDIR);
  if (::access(path.c_str(), W_OK) == 0) return;
  if (errno != ENOENT) throw cannot_write(path, errno);
  const std::string folder = std::filesystem::absolute(path, ignored).parent_path();
  if (::access(folder.c_str(), W_OK | X_OK) != 0) throw cannot_write(path, errno);
}

Json saved_run(Json status, const History& history, const SavedRunLimits& limits) {
  status.erase("dashboard_link");
  status.erase("ssh_command");
  Json stream = history.task_stream.read({.whole_run = true, .limit = limits.lanes}, history.seconds_at(Clock::now()));
  stream["left_out"] = count_at(stream, "total") - stream["lanes"].size();
  Json run{{"version", 2}, {"written", std::time(nullptr)}};
  run["status"] = std::move(status);
  run["stream"] = std::move(stream);
  run["log"] = history.logs.find({.max_bytes = limits.log_bytes});
  return run;
}

void write_report(const std::string& path, Json status, const History& history) {
  const std::string page = report_page(saved_run(std::move(status), history, report_limits));
  std::ofstream file{path, std::ios::binary};
  file << page;
  file.close();
  if (!file) throw cannot_write(path, errno);
}

// The page's script is a module, so it runs only once this element too has been parsed.
void add_exit_status(const std::string& path, int status) {
  std::ofstream{path, std::ios::app} << R"(<script type="application/json" id="exit-status">)" << status
                                     << "</script>\n";
}

}  // namespace weft::detail::dashboard
