#include "launch/slurm/job_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/process.hpp"

namespace weft::detail::slurm {
namespace {

constexpr std::streamoff max_tail_bytes = 4096;
constexpr std::size_t max_tail_lines = 15;

/// One of sbatch's file name patterns, with its % fields filled in.
struct Expansion {
  std::filesystem::path path;
  bool complete = true;  ///< Whether the value of every % field was known.
};

Expansion expand(const std::string& pattern, const Directives& directives, const QueueEntry& job) {
  const std::map<char, std::string> fields{{'%', "%"},
                                           {'j', job.id},
                                           {'J', job.id},
                                           {'A', job.id},
                                           {'N', job.nodes},
                                           {'u', environment_variable("USER").value_or("")},
                                           {'x', directives.find("job-name").value_or("")}};
  Expansion result;
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const auto field = pattern[i] == '%' ? fields.find(pattern[i + 1]) : fields.end();
    if (field != fields.end() && !field->second.empty()) {
      text += field->second;
      ++i;
    } else {
      result.complete = result.complete && pattern[i] != '%';
      text += pattern[i];
    }
  }
  result.path = std::filesystem::absolute(directives.find("chdir").value_or(".")) / text;
  return result;
}

}  // namespace

void make_log_folders(const Directives& directives) {
  for (const char* name : {"output", "error"}) {
    const std::optional<std::string> pattern = directives.find(name);
    if (!pattern) continue;
    const Expansion folder = expand(std::filesystem::path{*pattern}.parent_path(), directives, {});
    std::error_code error;
    if (folder.complete) std::filesystem::create_directories(folder.path, error);
    if (error) {
      throw Error{
          fmt::format("cannot make {} for the jobs' logs: {}. Give --log-directory a folder that you can write "
                      "and the compute nodes can see.",
                      folder.path.native(), error.message())};
    }
  }
}

std::filesystem::path log_path(const Directives& directives, const QueueEntry& job) {
  const std::string output = directives.find("output").value_or("slurm-%j.out");
  return expand(directives.find("error").value_or(output), directives, job).path;
}

std::string describe_log(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary | std::ios::ate};
  if (!file) {
    return fmt::format("It left no log at {}. If it did start, check that the compute nodes can write to that folder.",
                       path.native());
  }
  const std::streamoff size = std::max<std::streamoff>(file.tellg(), 0);
  std::string tail(static_cast<std::size_t>(std::min(size, max_tail_bytes)), '\0');
  file.seekg(size - static_cast<std::streamoff>(tail.size()));
  file.read(tail.data(), static_cast<std::streamsize>(tail.size()));
  tail.resize(static_cast<std::size_t>(file.gcount()));

  std::vector<std::string> lines = split(tail, '\n');
  if (lines.empty()) return fmt::format("Its log, {}, is empty.", path.native());
  lines.erase(lines.begin(), lines.end() - static_cast<std::ptrdiff_t>(std::min(lines.size(), max_tail_lines)));
  return fmt::format("The end of its log, {}:\n  {}", path.native(), printable(joined(lines, "\n"), "\n  "));
}

}  // namespace weft::detail::slurm
