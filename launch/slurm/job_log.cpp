#include "launch/slurm/job_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "launch/slurm/command_output.hpp"

namespace weft::detail::slurm {
namespace {

constexpr std::size_t max_tail_bytes = 4096;
constexpr std::size_t max_tail_lines = 15;

/// One of sbatch's file name patterns, with its % fields filled in.
struct Expansion {
  std::filesystem::path path;
  bool complete = true;  ///< Whether the value of every % field was known.
};

/// The node that runs the batch script: "n07" for "n[07-09,12],m1".
std::string first_node(std::string_view nodes) {
  std::string name;
  while (!nodes.empty() && nodes.front() != ',') {
    const bool is_range = nodes.front() == '[' && nodes.find(']') != std::string_view::npos;
    name += is_range ? nodes.substr(1, nodes.find_first_of(",-]") - 1) : nodes.substr(0, 1);
    nodes.remove_prefix(is_range ? nodes.find(']') + 1 : 1);
  }
  return name;
}

Expansion expand(const std::string& pattern, const Directives& directives, const QueueEntry& job) {
  const std::map<char, std::string> fields{{'%', "%"},
                                           {'j', job.id},
                                           {'J', job.id},
                                           {'A', job.id},
                                           {'N', first_node(job.nodes)},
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

std::optional<std::string> read_end_of(const std::filesystem::path& path, std::size_t max_bytes) {
  std::ifstream file{path, std::ios::binary | std::ios::ate};
  if (!file) return std::nullopt;
  const std::streamoff size = std::max<std::streamoff>(file.tellg(), 0);
  std::string tail(std::min(static_cast<std::size_t>(size), max_bytes), '\0');
  file.seekg(size - static_cast<std::streamoff>(tail.size()));
  file.read(tail.data(), static_cast<std::streamsize>(tail.size()));
  tail.resize(static_cast<std::size_t>(file.gcount()));
  return tail;
}

std::string last_lines(std::string_view output) {
  output.remove_prefix(output.size() - std::min(output.size(), max_tail_bytes));
  std::vector<std::string> lines = split(without_escapes(output), '\n');
  lines.erase(lines.begin(), lines.end() - static_cast<std::ptrdiff_t>(std::min(lines.size(), max_tail_lines)));
  std::string text;
  for (const std::string& line : lines) text += "\n  " + printable(line);
  return text;
}

std::string describe_log(const std::filesystem::path& path) {
  const std::optional<std::string> tail = read_end_of(path, max_tail_bytes);
  if (!tail) {
    return fmt::format("It left no log at {}. If it did start, check that the compute nodes can write to that folder.",
                       path.native());
  }
  const std::string lines = last_lines(*tail);
  if (lines.empty()) return fmt::format("Its log, {}, is empty.", path.native());
  return fmt::format("The end of its log, {}:{}", path.native(), lines);
}

}  // namespace weft::detail::slurm
