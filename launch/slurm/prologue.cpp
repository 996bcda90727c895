#include "launch/slurm/prologue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "common/base/text.hpp"
#include "launch/slurm/job_log.hpp"
#include "launch/slurm/shebang.hpp"

namespace weft::detail::slurm {
namespace {

constexpr std::size_t max_log_bytes = 16 << 20;

// sbatch stops reading directives at the first command, so this line keeps the prologue from being read as directives.
constexpr std::string_view start_line = "echo \"weft: job $SLURM_JOB_ID starts on $HOSTNAME\" >&2\n";

// The ERR trap fires where `set -e` would stop, so not for the `a` of `a && b`, nor inside a function. The log's size
// before and after a line tells which output is that line's, with no redirection that the line could notice. The log
// gets the line's number and not its text, which may hold a secret. The DEBUG trap's last argument preserves $_, and
// the others use a subshell so that they do not set off the DEBUG trap. The EXIT trap leaves out a syntax error (2) and
// SIGTERM (143), which are not the last line's fault.
constexpr std::string_view set_traps = R"sh(
# Log each line of the prologue that fails. The job goes on, unless the prologue has `set -e` or `exit`.
exec {{weft_log}}>&2
weft_line=0 weft_start=0
weft_trap() {{
  ((${{#BASH_SOURCE[@]}} == 2 && $2 > 0)) || return 0
  local key size=0
  IFS=$'\t' read -r key size 2>/dev/null <"/proc/$$/fdinfo/$weft_log" || :
  if (($1 != 0)); then
    echo "weft: job $SLURM_JOB_ID: prologue line $(($2 - {})) failed with status $1 after $((size - weft_start)) bytes of output" >&"$weft_log"
  elif (($2 != weft_line)); then
    weft_line=$2 weft_start=$size
  fi
}}
trap '(case $? in 0 | 2 | 143) ;; *) weft_trap $? $weft_line ;; esac)' EXIT
trap '(weft_trap $? $LINENO)' ERR; trap 'weft_trap 0 $LINENO "$_"' DEBUG

)sh";

constexpr std::string_view clear_traps = R"sh(
trap - DEBUG ERR
weft_line=0
echo "weft: job $SLURM_JOB_ID: the prologue has ended" >&"$weft_log"
exec {weft_log}>&-
)sh";

struct Failure {
  std::size_t line = 0;
  int status = 0;
  std::string_view output{};
};

/// The failures that `set_traps` has written to this log.
std::vector<Failure> failures_in(std::string_view log, const std::string& job_id) {
  const std::string start = fmt::format("weft: job {}: prologue line ", job_id);
  std::vector<Failure> failures;
  for (std::size_t at = log.find(start); at != std::string_view::npos; at = log.find(start, at + 1)) {
    const std::string_view rest = log.substr(at + start.size());
    std::istringstream words{std::string{rest.substr(0, rest.find('\n'))}};
    Failure failure;
    std::string word;
    std::size_t bytes = 0;
    if (!(words >> failure.line >> word >> word >> word >> failure.status >> word >> bytes >> word)) continue;
    bytes = std::min(bytes, at);
    failure.output = log.substr(at - bytes, bytes);
    failures.push_back(failure);
  }
  return failures;
}

}  // namespace

std::string prologue_script(const JobRequest& request, std::size_t line) {
  std::string prologue;
  for (const std::string& text : request.prologue) prologue += text + "\n";
  if (!records_prologue_failures(request)) return std::string{start_line} + prologue;
  const std::size_t lines_before = line + static_cast<std::size_t>(std::ranges::count(set_traps, '\n'));
  return fmt::format("{}{}{}{}", start_line, fmt::format(set_traps, lines_before), prologue, clear_traps);
}

bool records_prologue_failures(const JobRequest& request) {
  return !request.prologue.empty() && shell_of(request.shebang) == Shell::bash;
}

PrologueMonitor::PrologueMonitor(const JobRequest& request) {
  if (!records_prologue_failures(request)) return;
  std::istringstream text{joined(request.prologue, "\n")};
  for (std::string line; std::getline(text, line);) lines_.push_back(line);
}

std::vector<std::string> PrologueMonitor::new_failures(const std::string& job_id, const std::filesystem::path& log,
                                                       bool job_has_ended) {
  if (lines_.empty() || finished_jobs_.contains(job_id)) return {};
  std::string text = read_end_of(log, max_log_bytes).value_or("");
  // The log also has the earlier runs of a requeued job.
  if (const std::size_t start = text.rfind(fmt::format("weft: job {} starts on", job_id)); start != std::string::npos)
    text.erase(0, start);
  const bool went_on = text.find(fmt::format("weft: job {}: the prologue has ended", job_id)) != std::string::npos;
  if (job_has_ended || went_on) finished_jobs_.insert(job_id);

  std::vector<std::string> warnings;
  for (const Failure& failure : failures_in(text, job_id)) {
    if (failure.line < 1 || failure.line > lines_.size()) continue;
    if (!reported_.emplace(failure.line, failure.status).second) continue;
    const std::string output = last_lines(failure.output);
    warnings.push_back(fmt::format(
        "line {} of the prologue, `{}`, failed with status {} in worker job {}, {}. {}See {}. {}", failure.line,
        printable(shortened(trimmed(lines_[failure.line - 1]), 200)), failure.status, job_id,
        !went_on ? "before its workers started"
                 : "whose workers may lack what the line sets up. Add `|| exit` to the line to end such a job, or `|| "
                   "true` if the failure is harmless",
        failure.status == 127 ? "If only a login shell has the command, give --shebang '#!/bin/bash -l'. " : "",
        log.native(), output.empty() ? "The line printed nothing." : "The line printed:" + output));
  }
  return warnings;
}

void PrologueMonitor::keep_only(const std::set<std::string>& started_jobs) {
  std::erase_if(finished_jobs_, [&](const std::string& id) { return !started_jobs.contains(id); });
}

}  // namespace weft::detail::slurm
