# shellcheck shell=bash
# Jobs that Slurm preempts, suspends, requeues or gives another time limit.

# Takes the node from every job in the partitions of preemption.conf, and gives it back at once.
preempt() { sbatch --quiet --partition=owner --cpus-per-task=8 --output=/dev/null --wrap true; }

slurm_preemption_uses_no_retry_and_no_lifetime() {
  local client round
  weft slurm --queue scavenge -- ./app hold=1,gate >client.out 2>&1 &
  client=$!
  for round in 1 2 3 4; do
    await has_lines "$round" held
    preempt
  done
  await has_lines 5 held
  touch gate
  ends_with 0 "$client"
  expect has client.out '^1 done'
  await worker_jobs 0
}

slurm_a_preempted_job_uses_its_grace_time_to_hand_over() {
  local client
  weft slurm --queue grace -- ./app keep touch=kept await=gate fetch >client.out 2>&1 &
  client=$!
  await test -e kept
  preempt
  # The grace time is longer than these waits, so it is not Slurm that ends the job.
  await has weft-logs/weft-1.log 'the job now ends in' 'draining, because its job ends in'
  await job_is 1 'COMPLETED|PREEMPTED'
  touch gate
  ends_with 0 "$client"
  expect has client.out '^kept 5000050000$'
  expect has_lines 1 made
  await worker_jobs 0
}

slurm_a_worker_in_the_users_own_job_notices_its_preemption() {
  local job
  start_scheduler
  job=$(submit worker 'exec weft worker' --partition=grace --time=30)
  await has worker.out 'the job ends in'
  preempt
  await has worker.out 'draining, because its job ends in'
  await job_is "$job" 'COMPLETED|PREEMPTED'
}

slurm_a_changed_time_limit_is_noticed() {
  local client job
  export WEFT_SCHEDULER_FILE=cluster.json
  weft slurm --queue shared --walltime 10m --drain-margin 2m -- ./app hold=1,gate >client.out 2>&1 &
  client=$!
  await test -e held
  submit own 'exec weft worker --drain-margin 2m' >/dev/null
  await has own.out 'the job ends in (9|10) ?m'
  for job in $(squeue --noheader --format=%i); do scontrol update job="$job" TimeLimit=100; done
  await has own.out 'the job now ends in 1 ?h'
  await has weft-logs/weft-1.log 'the job now ends in 1 ?h'
  for job in $(squeue --noheader --format=%i); do scontrol update job="$job" TimeLimit=2; done
  await has own.out 'draining, because its job ends in'
  await has weft-logs/weft-1.log 'draining, because its job ends in'
  touch gate
  ends_with 0 "$client"
  expect has_lines 1 held
}

slurm_a_suspended_job_goes_on_where_it_stopped() {
  local client
  # No replacement can start, and the suspension outlasts both timeouts.
  weft slurm --queue shared --worker-ttl 4s --no-workers-timeout 1s -- ./app keep hold=1,gate fetch >client.out 2>&1 &
  client=$!
  await test -e held
  scontrol update partition=shared state=down
  scontrol suspend 1
  await worker_jobs 1 PENDING
  scontrol resume 1
  touch gate
  ends_with 0 "$client"
  expect has client.out 'Slurm has suspended worker job 1' '^1 done, last attempt 0$' '^kept 5000050000$'
  expect has_lines 1 made
  await worker_jobs 0
}

slurm_a_job_that_stays_suspended_is_replaced_and_cancelled_at_the_end() {
  local client
  weft slurm --queue shared --worker-ttl 2s -- ./app hold=1,gate >client.out 2>&1 &
  client=$!
  await test -e held
  scontrol suspend 1
  await has_lines 2 held
  touch gate
  ends_with 0 "$client"
  await job_is 1 CANCELLED
  await worker_jobs 0
}

slurm_a_requeued_job_joins_again() {
  local client
  weft slurm --queue shared --job-extra-directives=--requeue -- ./app hold=1,gate >client.out 2>&1 &
  client=$!
  await test -e held
  scontrol requeue 1
  # Slurm would delay the requeued job for two minutes, unless weft has replaced it by then.
  await job_is 1 'PENDING|CANCELLED'
  scontrol update job=1 StartTime=now+2 || true
  await has_lines 2 held
  touch gate
  ends_with 0 "$client"
  await worker_jobs 0
}
