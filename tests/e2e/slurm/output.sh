# shellcheck shell=bash
# The workers' output and the report after a crash or a signal. The program is tests/e2e/browser/workload.cpp.

workload() { env --default-signal WEFT_DASHBOARD_ADDRESS=off WEFT_NTHREADS=1 dashboard_workload; }

# The shell reads one byte at a time, so the pipes that feed it stay full.
read_slowly() { while IFS= read -r line; do echo "$line"; done; }

local_a_program_that_dies_by_a_signal_keeps_its_workers_output_and_writes_its_report() {
  local ending status
  for ending in "signal 15:143" "signal 2:130" "signal 11:139" "abort:134"; do
    rm -f report.html
    status=0
    printf 'chatter\n%s\n' "${ending%:*}" | WEFT_NWORKERS=1 WEFT_REPORT=report.html workload 2>errors.log |
      read_slowly >lines.out || status=$?
    expect test "$status" -eq "${ending#*:}"
    expect has_lines 20000 lines.out 'line [0-9]+$'
    expect has report.html '"finished":1,"failed":0'
  done
}

local_a_signal_that_the_program_handles_is_left_to_the_program() {
  printf 'handle\nsignal 15\nsignal 2\nchatter\n' | WEFT_NWORKERS=1 WEFT_REPORT=report.html workload >all.out
  expect has all.out '^did chatter$'
}

local_a_stalled_reader_of_the_output_holds_up_neither_errors_nor_the_end() {
  export WEFT_SCHEDULER_FILE=cluster.json TMPDIR=$PWD
  weft scheduler --dashboard-address off 2>scheduler.log &
  mkfifo stalled
  exec 5<>stalled
  # The pipe is full before the worker has written anything.
  dd if=/dev/zero of=stalled bs=4096 oflag=nonblock 2>/dev/null || true
  weft worker --program dashboard_workload --nworkers 1 >stalled 2>worker.log &
  local supervisor=$!
  printf 'survey\ncrash\n' | workload >client.log
  await has worker.log '^my last words$' 'killed by SIGABRT'
  weft shutdown
  ends_with 0 "$supervisor"
  expect has worker.log "took nothing for .* are in $PWD/weft-output-"
  expect has weft-output-* '^skipping sample 7$'
}

local_one_failure_on_several_workers_is_listed_once() {
  printf 'fail everywhere\nstatus\n' | WEFT_NWORKERS=3 workload >status.out
  expect has status.out '"failures":\[\{[^{]*"repeats":2,"workers":3\}\]'
}

local_the_log_names_the_calls_that_failed_and_the_one_that_crashed() {
  printf 'survey\ncrash\nstorm\n' | WEFT_LOG_LEVEL=info workload >client.log 2>&1
  expect has client.log 'task parse_header\(7\) on worker .* threw' 'submitted by task read_sample\(7\)' \
    'It was running task crash_once\.' 'submitted by task storm'
}

local_the_ssh_line_has_the_domain_of_this_machine() {
  if ! unshare --map-root-user --uts true; then
    echo "Skipped: cannot create namespaces"
    exit 77
  fi
  echo status | unshare --map-root-user --uts sh -c \
    'hostname login2.hpc.invalid && WEFT_NWORKERS=1 WEFT_DASHBOARD_ADDRESS=:0 USER=ada dashboard_workload' >status.out
  expect has status.out 'ssh -N -L [0-9]+:127.0.0.1:[0-9]+ ada@login2.hpc.invalid"'
}

slurm_a_program_that_submits_its_own_jobs_writes_its_report_when_it_aborts() {
  exits 134 app.out env WEFT_QUEUE=shared WEFT_REPORT=report.html ./app cluster abort
  expect has report.html '"finished":0'
}
