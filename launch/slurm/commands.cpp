#include "launch/slurm/commands.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/shell.hpp"
#include "launch/slurm/command_output.hpp"
#include "launch/slurm/environment.hpp"

namespace weft::detail::slurm {
namespace {

/// The time for a question whose answer weft can do without.
constexpr Duration optional_query_timeout = std::chrono::seconds{10};

std::string in_one_line(const std::string& text) { return printable(shortened(joined(split(text, '\n'), "; "), 1000)); }

/// Returns an empty string if `text` does not have `key`.
std::string word_after(std::string_view key, std::string_view text) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + key.size());
  return std::string{text.substr(0, text.find_first_of(" \n"))};
}

[[noreturn]] void throw_unreadable(std::string_view program, const std::string& output) {
  throw Error{trimmed(output).empty()
                  ? fmt::format("{} printed nothing", program)
                  : fmt::format("{} printed something unexpected: {}", program, in_one_line(output))};
}

}  // namespace

/// What one command printed, without escape sequences, and how it ended.
struct Commands::Result : CommandOutput {
  std::string program;
  Duration timeout;

  [[nodiscard]] std::string both_streams() const { return output + "\n" + errors; }
  [[nodiscard]] std::string own_errors() const { return error_lines(program, both_streams()); }

  /// The program's own error lines if there are any, since a wrapper's text could hide or contradict them.
  [[nodiscard]] std::string complaint() const {
    const std::string own = own_errors();
    return own.empty() ? errors + "\n" + output : own;
  }

  [[nodiscard]] std::string describe_failure() const {
    if (!wait_status) return fmt::format("{} gave no answer in {}", program, format_duration(timeout));
    const std::string words = in_one_line(complaint());
    return fmt::format("{} {}{}{}", program, succeeded() ? "failed" : describe_exit(*wait_status),
                       words.empty() ? "" : ": ", words);
  }
};

std::string script_signature(const std::string& path) { return fmt::format("# weft submits this script as {}.", path); }

Commands::Commands(Environment environment, CommandLimits limits)
    : environment_{with_shared_cluster_choice(without_job_variables(std::move(environment)))}, limits_{limits} {}

Commands::Result Commands::run(const std::vector<std::string>& arguments, const Environment& environment,
                               const RunOptions& options) {
  std::this_thread::sleep_until(next_start_);
  next_start_ = Clock::now() + limits_.min_interval;
  log::debug("running {}", shell_line(arguments));
  const Duration timeout = std::min(limits_.timeout, options.timeout);
  const CommandOutput captured =
      run_captured({arguments.front(), arguments, environment}, timeout, options.input, options.stop);
  return {{captured.wait_status, without_escapes(captured.output), without_escapes(captured.errors)},
          arguments.front(),
          timeout};
}

std::string Commands::query(const std::vector<std::string>& arguments, const RunOptions& options) {
  Environment environment = environment_;
  environment["SLURM_TIME_FORMAT"] = "%s";  // Seconds since the epoch are the same in every time zone.
  if (options.on_local_cluster) environment.erase("SLURM_CLUSTERS");
  Result result = run(arguments, environment, options);
  if (!result.succeeded()) throw Error{result.describe_failure()};
  return std::move(result.output);
}

std::optional<bool> Commands::script_mentions(const std::string& job_id, const std::string& text) {
  try {
    const std::string script =
        query({"scontrol", "write", "batch_script", job_id, "-"}, {.timeout = optional_query_timeout});
    return script.find(text) != std::string::npos;
  } catch (const Error& error) {
    log::debug("cannot read the script of job {}: {}", job_id, error.what());
    return std::nullopt;
  }
}

// A number in sbatch's output is only a hint: a wrapper may print others, and one of them may be the id of another of
// the user's jobs. It counts if Slurm confirms it, or cannot be asked about the only one that a clean sbatch announced.
Commands::Identification Commands::identify_job(const std::string& script, const Result& sbatch,
                                                const std::stop_token& stop) {
  std::vector<std::string> ids = announced_job_ids(sbatch.both_streams());
  const bool is_announced = !ids.empty();
  const bool is_unambiguous = ids.size() == 1 && sbatch.succeeded() && sbatch.own_errors().empty();
  if (ids.empty() && sbatch.succeeded()) ids = possible_job_ids(sbatch.output);
  std::erase_if(ids, [&](const std::string& id) { return submitted_.contains(id); });
  if (ids.empty()) return {};
  // A question about one job costs the controller less than a listing. The path is in the script's signature, and in
  // any script of a wrapper's own that runs it.
  constexpr std::size_t max_single_questions = 3;
  bool is_unanswered = false;
  for (std::size_t i = 0; i < std::min(ids.size(), max_single_questions); ++i) {
    const std::optional<bool> is_own = script_mentions(ids[i], script);
    if (is_own.value_or(is_unambiguous)) return {ids[i]};
    is_unanswered |= !is_own;
  }
  try {
    const std::vector<QueueEntry> jobs = queue(stop);
    for (const std::string& id : ids) {
      if (std::ranges::any_of(jobs, [&](const QueueEntry& job) { return job.id == id && job.script == script; }))
        return {id};
    }
    return {};
  } catch (const Error& error) {
    log::debug("cannot confirm the new job's id: {}", error.what());
    return {.may_exist = is_announced && is_unanswered};
  }
}

launch::Submission Commands::submit(const std::string& script, const Directives& directives,
                                    std::vector<std::string> excluded_nodes, const std::stop_token& stop) {
  using Outcome = launch::Submission::Outcome;
  // Without --parsable the id comes in a sentence, which sets it apart from a wrapper's numbers.
  std::vector<std::string> arguments{"sbatch"};
  if (!excluded_nodes.empty()) {
    // --exclude on the command line replaces the one in the script, so the user's nodes are repeated here.
    if (const auto users = directives.find("exclude")) excluded_nodes.push_back(*users);
    arguments.push_back("--exclude=" + joined(excluded_nodes, ","));
  }
  arguments.push_back(script);

  Result sbatch;
  try {
    // A stop request does not interrupt sbatch, which could leave a job that no listing shows yet.
    sbatch = run(arguments, without_overrides(environment_, directives), {});
  } catch (const Error& error) {
    return {.outcome = Outcome::refused, .message = error.what()};
  }
  // A wrapper's exit status need not be sbatch's, so neither success nor failure is taken on its word.
  const Identification job = identify_job(script, sbatch, stop);
  if (!job.id.empty()) {
    submitted_.insert(job.id);
    return {Outcome::accepted, job.id};
  }
  const bool claims_success = sbatch.succeeded() || !announced_job_ids(sbatch.both_streams()).empty();
  if (job.may_exist || (claims_success && sbatch.own_errors().empty())) {
    const std::string words = in_one_line(sbatch.both_streams());
    return {
        .outcome = Outcome::unknown,
        .message = fmt::format("sbatch printed no job id that Slurm confirms{}{}", words.empty() ? "" : ": ", words)};
  }
  const bool exited = sbatch.wait_status && WIFEXITED(*sbatch.wait_status);
  return {.outcome = exited ? outcome_of_failure(sbatch.complaint()) : Outcome::unknown,
          .message = sbatch.describe_failure()};
}

TestVerdict Commands::test_submit(const std::string& header, const Directives& directives) {
  using Answer = TestVerdict::Answer;
  const std::string signature = script_signature(fmt::format("test {}", std::random_device{}()));
  try {
    const Result sbatch = run({"sbatch", "--test-only"}, without_overrides(environment_, directives),
                              {.timeout = optional_query_timeout, .input = header + "exit\n" + signature + "\n"});
    const std::string text = sbatch.both_streams();
    // A wrapper that drops the option has submitted the script.
    std::vector<std::string> ids = announced_job_ids(text);
    if (const std::string line{trimmed(sbatch.output)}; ids.empty() && is_job_id(line)) ids = {line};
    for (const std::string& id : ids) {
      if (!script_mentions(id, signature).value_or(false)) continue;
      cancel({id});
      return {Answer::accepted};
    }
    if (const std::size_t start = text.find(" to start at "); start != std::string::npos)
      return {Answer::accepted, word_after(" in partition ", std::string_view{text}.substr(start))};
    // sbatch also says "allocation failure" when it cannot reach the controller.
    const std::string errors = sbatch.own_errors();
    if (errors.find("allocation failure: ") != std::string::npos &&
        outcome_of_failure(errors) == launch::Submission::Outcome::refused)
      return {.answer = Answer::refused, .message = in_one_line(errors)};
    return {.message = sbatch.describe_failure()};
  } catch (const Error& error) {
    return {.message = error.what()};
  }
}

std::vector<QueueEntry> Commands::queue(const std::stop_token& stop, Duration timeout) {
  // A query by job id would fail entirely if Slurm had forgotten one of the jobs. The header line distinguishes an
  // empty queue from a missing answer.
  const std::string output = query(
      {"squeue", "--all", "--states=all", fmt::format("--user={}", ::getuid()), record_format("%i|%T|%r|%N|%P|%e|%o")},
      {stop, timeout});
  const std::vector<std::string> records = records_in(output);
  if (records.empty()) throw_unreadable("squeue", output);
  std::vector<QueueEntry> entries;
  for (const std::string& record : records) {
    const std::vector<std::string> fields = split_fields(record, 7);
    if (fields.size() == 7 && is_job_id(fields[0]))
      entries.push_back({fields[0], fields[1], fields[2], fields[3], fields[6], fields[4], fields[5]});
  }
  return entries;
}

void Commands::cancel(const std::vector<std::string>& job_ids) {
  if (job_ids.empty()) return;
  std::vector<std::string> arguments{"scancel"};
  arguments.insert(arguments.end(), job_ids.begin(), job_ids.end());
  query(arguments, {});
}

Duration Commands::time_left(const std::string& job_id, const std::stop_token& stop) {
  // The header and the last bar keep a wrapper's unfinished lines apart from the fields.
  const std::string output =
      query({"squeue", "--jobs=" + job_id, "--format=%A|%L|%e|"}, {.stop = stop, .on_local_cluster = true});
  // The id of one job of an array can also select the whole array, so the lines are filtered by id.
  for (const std::string& line : split(output, '\n')) {
    std::vector<std::string> fields = split_fields(line, 4);
    fields.resize(4);
    if (fields[0] != job_id) continue;
    if (fields[1] == "INVALID") return Duration::zero();  // The job is past its limit.
    const std::optional<Duration> until_limit = fields[1] == "NOT_SET" ? forever : parse_time(fields[1]);
    if (!until_limit) continue;
    // Preemption with a grace time moves the job's end, but not the time that its limit leaves.
    const std::optional<Duration> until_end = time_until(fields[2], std::chrono::system_clock::now());
    return std::clamp(until_end.value_or(forever), Duration::zero(), *until_limit);
  }
  throw_unreadable("squeue", output);
}

bool Commands::has_timed_out(const std::string& job_id) {
  const std::string output =
      query({"squeue", "--jobs=" + job_id, "--states=all", "--format=%A|%r|"}, {.stop = {}, .on_local_cluster = true});
  return std::ranges::count(split(output, '\n'), job_id + "|TimeLimit|") != 0;
}

std::string Commands::exit_code(const std::string& job_id, const std::stop_token& stop) {
  const std::string output = query({"scontrol", "--oneliner", "show", "job", job_id}, {stop});
  std::string code = word_after(" ExitCode=", output);
  if (code.empty()) throw_unreadable("scontrol", output);
  return code;
}

std::vector<Partition> Commands::partitions() {
  const std::string settings = query({"scontrol", "--all", "--oneliner", "show", "partition"}, {});
  const std::string nodes =
      joined(records_in(query({"sinfo", "--all", "--exact", "--noheader", record_format(sinfo_format)}, {})), "\n");
  std::string config;
  try {
    config = query({"scontrol", "show", "config"}, {});
  } catch (const Error& error) {
    log::debug("limits for the whole cluster are not checked: {}", error.what());
  }
  std::vector<Partition> found = parse_partitions({settings, nodes, config});
  if (found.empty()) throw_unreadable("scontrol", settings);
  return found;
}

std::map<std::string, std::string> Commands::node_names(const std::stop_token& stop) {
  const std::string output = query({"sinfo", "--all", "--Node", "--noheader", record_format("%N|%n")}, {stop});
  std::map<std::string, std::string> names;
  for (const std::string& record : records_in(output)) {
    const std::vector<std::string> fields = split_fields(record, 2);
    if (fields.size() != 2) continue;
    names[fields[0]] = fields[0];
    names.emplace(split_fields(fields[1], 2, '.')[0], fields[0]);
  }
  if (names.empty()) throw_unreadable("sinfo", output);
  return names;
}

}  // namespace weft::detail::slurm
