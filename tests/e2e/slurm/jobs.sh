# shellcheck shell=bash
# Jobs on demand: `weft slurm` and weft::SlurmCluster.

slurm_a_dry_run_shows_its_arithmetic_and_every_limit_that_is_exceeded() {
  exits 0 fits.out weft slurm --dry-run --queue shared,compute --cores 64 --processes 32 --memory 240GB --walltime 4h \
    --account physics --job-extra-directives=--qos=long --job-script-prologue 'module load gcc'
  expect has fits.out '^#SBATCH --account=physics$' '^#SBATCH --qos=long$' '^module load gcc$' '240 GB .* GiB' \
    '64 cores / 32 workers = 2 threads' '7500000000 bytes'
  exits 1 large.out weft slurm --dry-run --queue compute --cores 64 --processes 32 --memory 460.8GB --walltime 9h
  expect has large.out MaxMemPerCPU=3840 MaxTime=08:00:00 250000
  exits 1 type.out weft slurm --dry-run --queue gpu --gres gpu:quadro_rtx_6000:1
  expect has type.out 'gpu:a100:4'
  exits 0 billed.out weft slurm --dry-run --queue compute --cores 1
  expect has billed.out 'whole node'

  exits 1 refused.out weft slurm --queue shared --walltime 3h -- ./app touch=ran
  expect has refused.out MaxTime=02:00:00
  exits 1 thrown.out env WEFT_QUEUE=shared WEFT_CORES=9 ./app cluster touch=ran
  expect has thrown.out '^error: .*shared'
  expect files 0 ran
  expect worker_jobs 0 all
}

slurm_a_waiting_user_hears_of_jobs_that_are_refused_or_die() {
  exits 1 refused.out weft slurm --queue shared --gres fpga:1 -- ./app revision
  expect has refused.out '^error: .*Invalid generic resource'
  exits 1 dying.out weft slurm --queue shared --jobs 3 --job-script-prologue 'echo no such module >&2; exit 7' \
    -- ./app revision
  sed -n '/^error: /,$p' dying.out >error.out
  expect has error.out 'died before doing any work' NonZeroExitCode ExitCode=7:0 'no such module'
  exits 1 waiting.out env WEFT_QUEUE=shared WEFT_GRES=fpga:1 ./app cluster scale=1 wait=1
  expect has waiting.out '^error: .*no more will.*Invalid generic resource'
  await worker_jobs 0
}

slurm_a_task_that_comes_after_a_refusal_was_fixed_runs() {
  export WEFT_SCHEDULER_FILE=cluster.json
  weft slurm --queue shared --adapt 0:1 2>slurm.log &
  await status_has uptime
  await files 1 'weft-logs/*.sbatch'
  scontrol update PartitionName=shared State=DRAIN
  exits 1 refused.out ./app revision
  expect has refused.out '^error: .*Slurm refused'
  scontrol update PartitionName=shared State=UP
  await status_has '"jobs_note":""'
  await timeout 60 ./app revision >client.out
  expect has client.out '^client 1, task 1$'
}

slurm_jobs_are_added_for_memory_and_for_resources() {
  local client
  export WEFT_QUEUE=shared WEFT_JOB_IDLE_TIMEOUT=500ms
  # The tasks run one at a time, so there is never a backlog. Their results exceed 70% of one worker's memory.
  WEFT_MEMORY=400MiB ./app cluster adapt=0,4 fill=290 wait=2 touch=full await=gate free await=gate2 >memory.out 2>&1 &
  client=$!
  await test -e full
  await worker_jobs 2
  touch gate
  await worker_jobs 0
  touch gate2
  ends_with 0 "$client"

  # One job has cores for both tasks, but a licence for one.
  WEFT_CORES=4 WEFT_RESOURCES=licence=1 ./app cluster adapt=0,2 need=licence hold=2,gate3 >licence.out 2>&1 &
  client=$!
  await has_lines 2 held
  touch gate3
  ends_with 0 "$client"
}

slurm_a_cluster_scales_up_and_down_and_keeps_its_results() {
  local client
  export WEFT_QUEUE=shared WEFT_CORES=2 WEFT_PROCESSES=2 WEFT_MEMORY=1GiB WEFT_JOB_IDLE_TIMEOUT=500ms
  ./app cluster scale=2 wait=4 workers keep keep keep keep scale=1 touch=scaled await=gate fetch >client.out 2>&1 &
  client=$!
  await test -e scaled
  expect has job-script '^#SBATCH --cpus-per-task=2$' '^#SBATCH --mem=1(G|024M)$'
  expect has_lines 4 client.out ' on sn. with 1$'
  await worker_jobs 1 COMPLETED
  touch gate
  ends_with 0 "$client"
  expect has_lines 4 client.out '^kept 5000050000$'
  expect has_lines 4 made
  await worker_jobs 0
}

slurm_a_cluster_adapts_up_from_zero_and_down_again() {
  local client
  export WEFT_SCHEDULER_FILE=cluster.json
  weft slurm --queue shared --adapt 0:3 --job-idle-timeout 1s --log-directory logs 2>slurm.log &
  scheduler=$!
  await status_has uptime
  expect worker_jobs 0 all

  ./app hold=10,gate keep keep keep touch=kept await=gate2 fetch >client.out 2>&1 &
  client=$!
  await has_lines 3 held
  touch gate
  await test -e kept
  await worker_jobs 1
  touch gate2
  ends_with 0 "$client"
  expect has_lines 3 client.out '^kept 5000050000$'
  expect has_lines 3 made
  await worker_jobs 3 COMPLETED
  expect files 3 'logs/weft-*.log'
  weft shutdown
  ends_with 0 "$scheduler"
}

# ends_by SIGNAL STATUS COMMAND...: COMMAND has one job running and one queued when it ends. Both must be cancelled, and
# the unrelated job must stay.
ends_by() {
  local pid
  rm -f ready
  env --default-signal "${@:3}" >"$1-$2.out" 2>&1 &
  pid=$!
  await test -e ready
  await worker_jobs 1 PENDING
  if [[ $1 == none ]]; then touch gate; else kill -s "$1" "$pid"; fi
  ends_with "$2" "$pid"
  await worker_jobs 1
  rm -f gate
}

slurm_only_worker_jobs_are_cancelled_however_the_program_ends() {
  local unrelated steps=(wait=1 touch=ready await=gate)
  # This job has the same user and name as the worker jobs, and leaves room for only one of them.
  unrelated=$(submit unrelated 'sleep 600' --job-name=weft-worker --cpus-per-task=8)
  await job_is "$unrelated" RUNNING
  export WEFT_QUEUE=shared WEFT_CORES=8
  ends_by none 6 weft slurm --jobs 2 -- ./app "${steps[@]}" return=6
  ends_by TERM 143 weft slurm --jobs 2 -- ./app "${steps[@]}"
  ends_by KILL 137 weft slurm --jobs 2 -- ./app "${steps[@]}"
  ends_by none 7 ./app cluster scale=2 "${steps[@]}" exit=7
  ends_by INT 130 ./app cluster scale=2 "${steps[@]}"
  expect job_is "$unrelated" RUNNING
}

slurm_a_program_that_no_job_can_run_fails_at_once() {
  cp --dereference app locked
  exits 1 locked.out weft slurm --queue shared --job-script-prologue 'chmod a-x locked' -- ./locked revision
  expect has locked.out '^error: .*no worker can run this program.*not an executable'
  await worker_jobs 0
}

slurm_a_job_is_planned_with_a_worker_for_each_gpu() {
  exits 0 gpus.out weft slurm --queue gpu --gres gpu:4 --cores 12 --processes 1 --dry-run
  expect has gpus.out 'nworkers 4 --nthreads 3'
}

# leaves_no_job SIGNAL STATUS: `weft slurm` gets SIGNAL while its jobs are held, suspended, and completing on their way
# back into the queue.
leaves_no_job() {
  local pid ids
  rm -f ready
  # The child ignores SIGTERM, which keeps a job completing for a while.
  weft slurm --queue shared --jobs 3 --job-extra-directives=--requeue --log-directory "logs-$1" \
    --job-script-prologue "(trap '' TERM; exec sleep 600) &" -- ./app wait=3 touch=ready await=gate >"$1.out" 2>&1 &
  pid=$!
  await test -e ready
  mapfile -t ids < <(squeue --noheader --states=RUNNING --format=%i)
  scontrol requeuehold "${ids[0]}"
  await job_is "${ids[0]}" PENDING
  scontrol suspend "${ids[1]}"
  scontrol requeue "${ids[2]}"
  kill -s "$1" "$pid"
  ends_with "$2" "$pid"
  await queue_is_empty
}

queue_is_empty() {
  local listing
  listing=$(squeue --noheader --states=all --format=%T) && ! grep -qvE '^(CANCELLED|COMPLETED|FAILED)?$' <<<"$listing"
}

slurm_no_job_is_left_in_any_state() {
  leaves_no_job TERM 143
  leaves_no_job KILL 137
}

slurm_a_requeued_job_keeps_its_log() {
  # The prologue waits, since weft may cancel a requeued job whose worker has drained.
  weft slurm --queue shared --job-extra-directives=--requeue \
    --job-script-prologue "echo prologue; until [ -e '$PWD/gate' ]; do sleep 0.1; done" -- ./app await=gate >slurm.out 2>&1 &
  await has weft-logs/weft-1.log '^prologue$'
  scontrol requeue 1
  await job_is 1 PENDING
  scontrol update JobId=1 StartTime=now+2 # A node refuses a job in the second in which that job ended there.
  await has_lines 2 weft-logs/weft-1.log '^prologue$'
  touch gate
  ends_with 0 $!
}
