#include "launch/slurm/commands.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/shell.hpp"
#include "launch/slurm/environment.hpp"

namespace weft::detail::slurm {
namespace {

bool is_job_id(std::string_view text) { return whole_integer<std::uint32_t>(text) > 0U; }

/// Finds "42", "42;cluster" or "Submitted batch job 42" among whatever else a site's wrapper prints.
std::string job_id_in(const std::string& output) {
  constexpr std::string_view sentence = "Submitted batch job ";
  std::string id;
  for (const std::string& line : split(output, '\n')) {
    const std::string candidate = line.starts_with(sentence) ? split_fields(line.substr(sentence.size()), 2, ' ')[0]
                                                             : split_fields(line, 2, ';')[0];
    if (is_job_id(candidate)) id = candidate;
  }
  return id;
}

std::string in_one_line(const std::string& text) { return printable(shortened(joined(split(text, '\n'), "; "), 1000)); }

[[noreturn]] void throw_unreadable(std::string_view program, const std::string& output) {
  throw Error{trimmed(output).empty()
                  ? fmt::format("{} printed nothing", program)
                  : fmt::format("{} printed something unexpected: {}", program, in_one_line(output))};
}

}  // namespace

Commands::Commands(Environment environment, CommandLimits limits)
    : environment_{without_job_variables(std::move(environment))}, limits_{limits} {}

CommandOutput Commands::run(const std::vector<std::string>& arguments, const Environment& environment,
                            const std::stop_token& stop) {
  std::this_thread::sleep_until(next_start_);
  next_start_ = Clock::now() + limits_.min_interval;
  log::debug("running {}", shell_line(arguments));
  return run_captured({arguments.front(), arguments, environment}, limits_.timeout, "", stop);
}

std::string Commands::describe_failure(const std::string& program, const CommandOutput& captured) const {
  if (!captured.wait_status) return fmt::format("{} gave no answer in {}", program, format_duration(limits_.timeout));
  const std::string words = in_one_line(captured.errors.empty() ? captured.output : captured.errors);
  return fmt::format("{} {}{}{}", program, describe_exit(*captured.wait_status), words.empty() ? "" : ": ", words);
}

std::string Commands::query(const std::vector<std::string>& arguments, const std::stop_token& stop) {
  Environment environment = environment_;
  environment["SLURM_TIME_FORMAT"] = "%s";  // Seconds since the epoch are the same in every time zone.
  CommandOutput captured = run(arguments, environment, stop);
  if (!captured.succeeded()) throw Error{describe_failure(arguments.front(), captured)};
  return std::move(captured.output);
}

launch::Submission Commands::submit(const std::string& script, const Directives& directives,
                                    std::vector<std::string> excluded_nodes) {
  using Outcome = launch::Submission::Outcome;
  std::vector<std::string> arguments{"sbatch", "--parsable"};
  if (!excluded_nodes.empty()) {
    // --exclude on the command line replaces the one in the script, so the user's nodes are repeated here.
    if (const auto users = directives.find("exclude")) excluded_nodes.push_back(*users);
    arguments.push_back("--exclude=" + joined(excluded_nodes, ","));
  }
  arguments.push_back(script);

  CommandOutput captured;
  try {
    captured = run(arguments, without_overrides(environment_, directives), {});
  } catch (const Error& error) {
    return {.outcome = Outcome::refused, .message = error.what()};
  }
  const std::string id = job_id_in(captured.output);
  if (captured.succeeded() && !id.empty()) return {Outcome::accepted, id};
  if (captured.succeeded()) return {.outcome = Outcome::unknown, .message = "sbatch printed no job id"};
  const bool exited = captured.wait_status && WIFEXITED(*captured.wait_status);
  return {.outcome = exited ? outcome_of_failure(captured.errors) : Outcome::unknown,
          .message = describe_failure("sbatch", captured)};
}

std::vector<QueueEntry> Commands::queue(const std::stop_token& stop) {
  // A query by job id would fail entirely if Slurm had forgotten one of the jobs. The header line distinguishes an
  // empty queue from a missing answer.
  const std::string output = query(
      {"squeue", "--all", "--states=all", fmt::format("--user={}", ::getuid()), "--format=%i|%T|%r|%N|%P|%e|%o"}, stop);
  bool has_header = false;
  std::vector<QueueEntry> entries;
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> fields = split_fields(line, 7);
    if (fields.size() != 7) continue;
    has_header = has_header || fields[0] == "JOBID";
    if (is_job_id(fields[0]))
      entries.push_back({fields[0], fields[1], fields[2], fields[3], fields[6], fields[4], fields[5]});
  }
  if (!has_header && entries.empty()) throw_unreadable("squeue", output);
  return entries;
}

void Commands::cancel(const std::vector<std::string>& job_ids) {
  if (job_ids.empty()) return;
  std::vector<std::string> arguments{"scancel"};
  arguments.insert(arguments.end(), job_ids.begin(), job_ids.end());
  query(arguments);
}

Duration Commands::time_left(const std::string& job_id, const std::stop_token& stop) {
  const std::string output = query({"squeue", "--noheader", "--jobs=" + job_id, "--format=%A|%L"}, stop);
  // The id of one job of an array can also select the whole array, so the lines are filtered by id.
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> fields = split_fields(line, 2);
    if (fields.size() != 2 || fields[0] != job_id) continue;
    if (fields[1] == "INVALID") return Duration::zero();  // The job is past its limit.
    if (fields[1] == "NOT_SET") return forever;
    if (const std::optional<Duration> left = parse_time(fields[1])) return *left;
  }
  throw_unreadable("squeue", output);
}

std::string Commands::exit_code(const std::string& job_id, const std::stop_token& stop) {
  constexpr std::string_view key = "ExitCode=";
  const std::string output = query({"scontrol", "--oneliner", "show", "job", job_id}, stop);
  for (const std::string& word : split(output, ' ')) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  throw_unreadable("scontrol", output);
}

std::vector<Partition> Commands::partitions() {
  const std::string settings = query({"scontrol", "--all", "--oneliner", "show", "partition"});
  const std::string nodes =
      query({"sinfo", "--all", "--exact", "--noheader", fmt::format("--format={}", sinfo_format)});
  std::string config;
  try {
    config = query({"scontrol", "show", "config"});
  } catch (const Error& error) {
    log::debug("limits for the whole cluster are not checked: {}", error.what());
  }
  std::vector<Partition> found = parse_partitions({settings, nodes, config});
  if (found.empty()) throw_unreadable("scontrol", settings);
  return found;
}

std::map<std::string, std::string> Commands::node_names(const std::stop_token& stop) {
  const std::string output = query({"sinfo", "--all", "--Node", "--noheader", "--format=%N|%n"}, stop);
  std::map<std::string, std::string> names;
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> fields = split_fields(line, 2);
    if (fields.size() != 2) continue;
    names[fields[0]] = fields[0];
    names.emplace(split_fields(fields[1], 2, '.')[0], fields[0]);
  }
  if (names.empty()) throw_unreadable("sinfo", output);
  return names;
}

}  // namespace weft::detail::slurm
