#!/usr/bin/env bash
# sweep.sh n|u|v PROGRAM WEFT [VALUE...]: under each value of that ulimit, each kind of process either works, or names
# the limit and exits with status 1.
set -uo pipefail
flag=$1 program=$2 weft=$3
values=("${@:4}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
unset "${!WEFT_@}" "${!SLURM_@}"
export WEFT_NWORKERS=2 WEFT_NTHREADS=1 WEFT_GPUS=none WEFT_DASHBOARD_ADDRESS=127.0.0.1:0 WEFT_HOST=127.0.0.1
as_user=()
failures=0
refusals=0

case $flag in
  n) limit=nofile unit=1 defaults=(8 16 40 90 200) ;;
  v) limit=as unit=1024 defaults=(40000 70000 120000 160000 300000 4000000) ;;
  u)
    limit=nproc unit=1 defaults=(1 2 3 5 8 12 100)
    # Root is exempt from this limit, and any other real user has an unknown number of threads already.
    if ((EUID != 0)) || ! command -v setpriv >/dev/null; then
      echo "Skipped: it takes root and setpriv to run as a user without other processes."
      exit 77
    fi
    as_user=(setpriv "--reuid=$((3000000 + $$))" --inh-caps=+dac_override --ambient-caps=+dac_override)
    if ! "${as_user[@]}" true; then
      echo "Skipped: this root cannot become another user."
      exit 77
    fi
    ;;
esac
((${#values[@]} > 0)) || values=("${defaults[@]}")

# Runs a command under the ulimit. `timeout` comes first, so that the ulimit does not apply to it.
limited() { timeout -s KILL 20 "${as_user[@]}" prlimit --core=0 "--$limit=$((value * unit))" "$@" >limited.log 2>&1; }

# check_exit WHO STATUS [LOG]: a process that failed must have exited with status 1 and named the ulimit.
check_exit() {
  if (($2 == 0)); then return; fi
  if (($2 == 127)) && grep -q 'error while loading shared libraries' limited.log; then return; fi # weft never ran.
  refusals=$((refusals + 1))
  if (($2 == 1)) && grep -q "ulimit -$flag" limited.log "${@:3}"; then return; fi
  echo "under ulimit -$flag $value, the $1 ended with status $2:" >&2
  cat limited.log "${@:3}" >&2
  failures=$((failures + 1))
}

await_file_or_end() { while [[ ! -e cluster.json ]] && kill -0 "$1" 2>/dev/null; do sleep 0.02; done; }
file=(--scheduler-file cluster.json)

for value in "${values[@]}"; do
  limited "$program"
  check_exit "program with a local cluster" $?

  limited "$weft" scheduler "${file[@]}" &
  scheduler=$!
  await_file_or_end $scheduler
  [[ ! -e cluster.json ]] || "$weft" shutdown "${file[@]}" >/dev/null 2>&1
  wait $scheduler
  check_exit scheduler $?
  rm -f cluster.json

  "$weft" scheduler "${file[@]}" >scheduler.log 2>&1 &
  await_file_or_end $!
  chmod a+r cluster.json
  limited "$weft" worker "${file[@]}" &
  worker=$!
  WEFT_SCHEDULER_FILE=cluster.json "$program" >client.log 2>&1 &
  client=$!
  wait -n $worker $client
  status=$?
  if ! kill -0 $worker 2>/dev/null; then
    check_exit "weft worker" $status
  else
    check_exit "task on weft worker" $status client.log
  fi
  "$weft" shutdown "${file[@]}" >/dev/null 2>&1
  kill $client 2>/dev/null
  wait
  rm -f cluster.json

  "$weft" scheduler "${file[@]}" >scheduler.log 2>&1 &
  await_file_or_end $!
  "$weft" worker "${file[@]}" >worker.log 2>&1 &
  WEFT_SCHEDULER_FILE=cluster.json limited "$program"
  check_exit client $?
  "$weft" shutdown "${file[@]}" >/dev/null 2>&1
  wait
  rm -f cluster.json
done
((failures == 0 && refusals > 0))
