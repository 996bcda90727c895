# shellcheck shell=bash
# What the cases share: checks, waits, and the start of schedulers and jobs.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# await COMMAND...: repeats COMMAND until it succeeds. The timeout is long, so that a loaded machine does not fail.
await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || fail "this never came true: $*"
    sleep 0.1
  done
}

expect() { "$@" || fail "this is not true: $*"; }
expect_not() { ! "$@" || fail "this should not be true: $*"; }

# has FILE PATTERN...: each extended regular expression matches some line.
has() {
  local pattern
  for pattern in "${@:2}"; do grep -qsE -- "$pattern" "$1" || return 1; done
}

# has_lines COUNT FILE [PATTERN]: exactly COUNT lines match.
has_lines() { [[ $(grep -csE -- "${3:-}" "$2") == "$1" ]]; }

# files COUNT GLOB: exactly COUNT files match.
files() { [[ $(compgen -G "$2" | wc -l) -eq $1 ]]; }

# exits STATUS FILE COMMAND...: COMMAND exits with STATUS. All its output goes to FILE.
exits() {
  local status=0
  timeout --foreground 120 "${@:3}" >"$2" 2>&1 || status=$?
  [[ $status -eq $1 ]] || fail "status $status, not $1, from: ${*:3}"
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }

# ends_with STATUS PID: waits for a child of this shell, which must exit with STATUS.
ends_with() {
  local status=0
  await has_ended "$2"
  wait "$2" || status=$?
  [[ $status -eq $1 ]] || fail "status $status, not $1, from process $2 at line ${BASH_LINENO[0]}"
}

# status_has PATTERN: the status JSON of the cluster in WEFT_SCHEDULER_FILE matches.
status_has() { grep -qE -- "$1" <<<"$(weft status --json 2>/dev/null)"; }

# start_scheduler [NAME]: sets $scheduler to the process id, and WEFT_SCHEDULER_FILE to NAME.json.
start_scheduler() {
  export WEFT_SCHEDULER_FILE=${1:-cluster}.json
  weft scheduler 2>"${1:-cluster}.log" &
  # shellcheck disable=SC2034 # The cases read it.
  scheduler=$!
  await status_has uptime
}

require_mpirun() {
  if ! command -v mpirun >/dev/null; then
    echo "Skipped: mpirun is missing; run: apt-get install openmpi-bin"
    exit 77
  fi
}

# Replaces ./app as a linker does: with a new file under the old name.
build_revision() {
  rm -f app
  cp "${bin:?}/steps_$1" app
}

# submit NAME SCRIPT OPTION...: submits a job whose output goes to NAME.out, and prints the job's id.
submit() { sbatch --parsable --partition=shared --time=10 --output="$1.out" "${@:3}" --wrap "$2"; }

job_is() { [[ $(squeue --noheader --states=all --jobs="$1" --format=%T) =~ ^($2)$ ]]; }

# job_ends_with STATUS JOB: waits for the job, which must exit with STATUS.
job_ends_with() {
  await job_is "$2" 'COMPLETED|FAILED'
  [[ $(scontrol --oneliner show job "$2") == *" ExitCode=$1:0 "* ]] || fail "job $2 did not end with status $1"
}

# worker_jobs COUNT [STATES]: exactly COUNT of weft's worker jobs are in these states, or by default have not ended.
worker_jobs() {
  local listing
  listing=$(squeue --noheader --name=weft-worker --states="${2:-PENDING,RUNNING,COMPLETING}" --format=%i) &&
    [[ $(wc -w <<<"$listing") -eq $1 ]]
}
