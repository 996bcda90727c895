#include "launch/slurm/directives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <weft/error.hpp>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "launch/slurm/formats.hpp"

namespace weft::detail::slurm {
namespace {

struct Option {
  std::string name;
  std::optional<std::string> value{};
};

void require_one_line(std::string_view flag, std::string_view text) {
  if (printable(text) == text) return;
  throw Error{
      fmt::format("{} '{}' has a line break or another control character, which no #SBATCH line can hold. "
                  "Remove it, and give each directive by itself.",
                  flag, printable(text))};
}

/// sbatch splits a directive at blanks, stops at '#', and knows quotes and backslashes. It expands nothing.
std::string line_for(const Option& option) {
  if (!option.value) return "--" + option.name;
  if (option.value->find_first_of(" \t#'\"\\") == std::string::npos) {
    return fmt::format("--{}={}", option.name, *option.value);
  }
  std::string escaped;
  for (const char c : *option.value) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return fmt::format("--{}=\"{}\"", option.name, escaped);
}

[[noreturn]] void refuse_extra(std::string_view line, std::string_view why) {
  throw Error{fmt::format("--job-extra-directives '{}': {}", line, why)};
}

std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (std::size_t i = 0; i < line.size() && (quote != 0 || line[i] != '#'); ++i) {
    const char c = line[i];
    if (c == '\\' && i + 1 < line.size()) {
      words.back() += line[++i];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote == 0 && (c == ' ' || c == '\t')) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) refuse_extra(line, "a quote is left open. Close it, or put a backslash before it.");
  std::erase(words, "");
  return words;
}

/// Reads "--name", "--name=value", "-n" or "-nvalue".
Option option_from(const std::string& word) {
  static const std::map<char, std::string> long_names{
      {'A', "account"},       {'D', "chdir"},     {'G', "gpus"},       {'J', "job-name"}, {'M', "clusters"},
      {'N', "nodes"},         {'Q', "quiet"},     {'W', "wait"},       {'a', "array"},    {'e', "error"},
      {'c', "cpus-per-task"}, {'n', "ntasks"},    {'o', "output"},     {'q', "qos"},      {'t', "time"},
      {'x', "exclude"},       {'p', "partition"}, {'C', "constraint"}, {'k', "no-kill"}};
  if (word.starts_with("--")) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) return {word.substr(2)};
    return {word.substr(2, equals - 2), word.substr(equals + 1)};
  }
  const auto known = long_names.find(word[1]);
  Option option{known == long_names.end() ? word.substr(1, 1) : known->second};
  if (word.size() > 2) option.value = word.substr(2);
  return option;
}

std::vector<Option> options_in(std::string_view line) {
  std::vector<Option> options;
  for (const std::string& word : words_of(line)) {
    if (word.size() > 1 && word[0] == '-') {
      options.push_back(option_from(word));
    } else if (!options.empty() && !options.back().value) {
      options.back().value = word;
    } else {
      refuse_extra(line, fmt::format("'{}' is not an option of sbatch. Write --name=value, with quotes around a value "
                                     "that has blanks.",
                                     word));
    }
  }
  for (const Option& option : options) {
    if (option.name == "cluster" || option.name == "clusters")
      refuse_extra(line, "only sbatch would use that cluster. Set SLURM_CLUSTERS, which all of Slurm's commands read.");
    constexpr std::array untrackable{"array", "quiet", "test-only", "wait", "wrap"};
    if (std::find(untrackable.begin(), untrackable.end(), option.name) != untrackable.end()) {
      refuse_extra(line, fmt::format("with --{}, weft could not track or cancel its jobs. Leave it out; --jobs and "
                                     "--adapt set the number of jobs.",
                                     option.name));
    }
  }
  return options;
}

std::string log_pattern(const std::string& directory) {
  const std::filesystem::path folder = std::filesystem::absolute(directory.empty() ? "." : directory);
  require_one_line("--log-directory", folder.native());
  if (folder.native().find('\\') != std::string::npos) {
    throw Error{
        fmt::format("--log-directory '{}' has a backslash, with which Slurm would give all jobs the same log "
                    "file. Choose another folder.",
                    folder.native())};
  }
  std::string pattern;
  for (const char c : (folder / "").string()) pattern.append(c == '%' ? 2 : 1, c);
  return pattern + "weft-%j.log";
}

/// The options that weft generates. An option whose value is empty is not written to the script.
std::vector<Option> generated_options(const JobRequest& request, bool several_nodes) {
  require_one_line("--queue", request.queue);
  require_one_line("--account", request.account);
  require_one_line("--gres", request.gres);
  const std::uint64_t mib = (request.memory_bytes >> 20) + (request.memory_bytes % (1 << 20) != 0 ? 1 : 0);
  return {{"job-name", "weft-worker"},
          {"partition", joined(split(request.queue, ','), ",")},
          {"account", request.account},
          {"nodes", std::to_string(request.nodes)},
          {"ntasks", several_nodes ? "" : "1"},
          {"ntasks-per-node", several_nodes ? "1" : ""},
          {"cpus-per-task", std::to_string(request.cores)},
          {"mem", mib == 0 ? "" : format_memory(mib)},
          {"time", format_time(request.walltime)},
          {"gres", request.gres},
          {"output", log_pattern(request.log_directory)},
          // A job that is requeued would otherwise overwrite the log of its earlier run.
          {"open-mode", "append"},
          // The job goes on when it loses a node.
          several_nodes ? Option{"no-kill"} : Option{"no-kill", ""},
          // The autoscaler replaces a lost job, and only if the job is still needed.
          {"no-requeue"}};
}

std::string skipped_name(std::string_view text, const std::vector<Option>& generated) {
  const std::string_view given = trimmed(text);
  const std::string word{given.substr(0, given.find_first_of(" ="))};
  std::string name = word.size() > 1 && word[0] == '-' ? option_from(word).name : word;
  std::vector<std::string> names;
  for (const Option& option : generated) {
    if (option.name == name) return name;
    names.push_back("--" + option.name);
  }
  throw Error{fmt::format("--job-directives-skip '{}' names no directive that weft writes. Those are {}.",
                          printable(text), joined(names))};
}

/// The name of the generated directive that the user's directive `name` replaces.
std::string conflicting_directive(const std::string& name) {
  if (name == "mem-per-cpu" || name == "mem-per-gpu") return "mem";
  if (name == "cpus-per-gpu") return "cpus-per-task";
  if (name == "requeue") return "no-requeue";
  return name;
}

}  // namespace

std::optional<std::string> Directives::find(const std::string& name) const {
  const auto found = options.find(name);
  if (found == options.end()) return std::nullopt;
  return found->second;
}

bool Directives::allows_several_nodes() const {
  const std::string nodes = find("nodes").value_or("1");
  return whole_integer<int>(nodes.substr(nodes.rfind('-') + 1)) != 1;
}

Directives directives_for(const JobRequest& request) {
  std::set<std::string> left_out;
  Directives directives;
  std::vector<std::string> extra_lines;
  for (const std::string& text : request.extra_directives) {
    require_one_line("--job-extra-directives", text);
    std::string_view line = trimmed(text);
    if (line.starts_with("#SBATCH")) line = trimmed(line.substr(7));
    if (line.empty()) continue;
    for (const Option& option : options_in(line)) {
      left_out.insert(conflicting_directive(option.name));
      directives.options[option.name] = option.value.value_or("");
    }
    extra_lines.emplace_back(line);
  }

  const bool several_nodes = directives.find("nodes") ? directives.allows_several_nodes() : request.nodes > 1;
  const std::vector<Option> generated = generated_options(request, several_nodes);
  for (const std::string& text : request.skipped_directives) left_out.insert(skipped_name(text, generated));
  if (left_out.contains("ntasks")) left_out.insert("ntasks-per-node");
  for (const Option& option : generated) {
    if (left_out.contains(option.name) || (option.value && option.value->empty())) continue;
    directives.lines.push_back(line_for(option));
    directives.options[option.name] = option.value.value_or("");
  }
  directives.lines.insert(directives.lines.end(), extra_lines.begin(), extra_lines.end());
  return directives;
}

}  // namespace weft::detail::slurm
