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

void write_report(const std::string& path, Json status, const History& history) {
  status.erase("dashboard_link");
  status.erase("ssh_command");
  Json logs = Json::array();
  for (const std::string& worker : history.logs.workers())
    logs.push_back({{"worker", worker}, {"text", history.logs.read(worker)}});
  const std::string page =
      report_page({{"version", 1},
                   {"written", std::time(nullptr)},
                   {"status", std::move(status)},
                   {"stream", history.task_stream.read({.whole_run = true}, history.seconds_at(Clock::now()))},
                   {"logs", std::move(logs)}});
  std::ofstream file{path, std::ios::binary};
  file << page;
  file.close();
  if (!file) throw cannot_write(path, errno);
}

}  // namespace weft::detail::dashboard
