#!/usr/bin/env bash
# usage.sh CASE WEFT VERSION: the version, the help and the usage errors of the `weft` command.
# shellcheck disable=SC2016 # The backquotes are in a message.
set -euo pipefail
weft=$2
version=$3
# shellcheck source=tests/e2e/cli/lines.sh
source "$(dirname "$0")/lines.sh"

examples_in() { sed '1,/^Examples:/d' <<<"$1" | weft_lines; }

version_is_printed() {
  [[ $("$weft" --version) == "weft $version" ]] || complain "--version does not print $version"
}

every_command_has_help_with_an_example() {
  local command help overview
  overview=$("$weft" --help)
  expect_accepted "weft --help" < <(examples_in "$overview")
  for command in scheduler worker slurm status explain dashboard shutdown doctor run checkpoint; do
    grep -qx "$command" <(commands) || complain "weft --help does not list $command"
  done
  for command in $(commands); do
    help=$("$weft" "$command" --help)
    [[ $("$weft" help "$command") == "$help" && $("$weft" "$command" -h) == "$help" ]] ||
      complain "the three ways to ask for the help of $command differ"
    grep -q "^weft $command\b" <(examples_in "$help") || complain "$command has no example"
    expect_accepted "weft $command --help" < <(examples_in "$help")
    if grep '.\{81\}' <<<"$overview"$'\n'"$help"; then complain "that line of $command is wider than a terminal"; fi
  done
}

every_flag_is_explained_and_accepted() {
  local command flag help
  for command in $(commands); do
    help=$("$weft" "$command" --help)
    [[ -n $(flags_of "$command") ]] || complain "$command lists no flag"
    for flag in $(flags_of "$command"); do
      # The explanation starts in column 31 of the flag's line, or of the next.
      grep -A 1 -E "^  $flag( |$)" <<<"$help" | grep -qE "^(  $flag.*  | {30})[A-Z]" ||
        complain "$command does not explain $flag"
      expect_accepted "weft $command --help" <<<"weft $command $flag"
    done
  done
  ((accepted > 0)) || complain "no flag was found"
}

# refuses TEXT WORD...: `weft WORD...` exits with status 2, and its error contains TEXT.
refuses() {
  local text=$1 errors status=0
  shift
  errors=$("$weft" "$@" 2>&1 >/dev/null) || status=$?
  [[ $status -eq 2 && $errors == *"$text"* ]] || complain "weft $*: status $status, and not '$text' in: $errors"
}

mistakes_are_named() {
  unset WEFT_SCHEDULER_FILE
  refuses 'Commands:'
  refuses "'stats' is not a command. Start with one of these: checkpoint," stats
  refuses "'stats' is not a command" help stats
  refuses "'\\x1b[2J' is not a command" $'\e[2J'
  refuses 'status has no flag --jsn. See `weft status --help`.' status --jsn
  refuses 'worker has no flag --port.' worker --port 9000
  refuses 'run has no flag --program.' run list --program ./app
  refuses "status takes only flags, and not 'cluster.json'" status cluster.json
  refuses "shutdown takes only flags, and not 'now'" shutdown -- now
  refuses '--scheduler-file takes one value' status --scheduler-file
  refuses '--scheduler-file takes one value' status --scheduler-file a --scheduler-file b
  refuses 'Give --scheduler-file, or set WEFT_SCHEDULER_FILE.' status
}

a_wrong_line_would_be_noticed() {
  local line
  for line in 'weft stats' 'srun -n2 weft worker --nthread 2 &' 'X=1 bin/weft slurm --jobs 1 -- weft run list --cpu 2' \
    $'weft run list \\\n  --retry 1 # Again.'; do
    (expect_accepted test < <(weft_lines <<<"$line") 2>/dev/null && ((failures == 1))) || complain "not noticed: $line"
  done
}

"$1"
((failures == 0))
