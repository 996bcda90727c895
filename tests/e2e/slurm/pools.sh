# shellcheck shell=bash
# Several shapes of job in one cluster.

# jobs_in PARTITION COUNT [STATES]: exactly COUNT worker jobs are in these states, or by default have ever been there.
jobs_in() { [[ $(squeue --noheader --name=weft-worker --partition="$1" --states="${3:-all}" | wc -l) -eq $2 ]]; }

slurm_each_task_grows_the_cheapest_pool_that_can_take_it() {
  local client
  export WEFT_SCHEDULER_FILE=cluster.json
  weft slurm --queue gpu --gres gpu:1 --adapt 0:2 --job-idle-timeout 1s : --queue compute --memory 3GiB \
    : --queue shared --adapt 0:1 -- ./app nap=50,1 touch=plain await=gate1 memory=2 hold=1,gate2 touch=large await=gate3 \
    >client.out 2>&1 &
  client=$!
  await test -e plain
  expect jobs_in shared 1
  expect jobs_in compute 0
  touch gate1
  await test -e held
  await status_has '"state":"RUNNING","reason":"None","pool":"compute"'
  exits 0 explain.out weft explain
  expect has explain.out '^gpu +GPU +0 +0 +0:2 +1 worker with 1 cpu, 1 gpu' '^compute +large memory +1 +1 +0:2 ' \
    '^shared +- .* 0:1 +1 worker with 1 cpu, 1000 MiB' '^[0-9]+ +RUNNING +None +compute$'
  touch gate2
  await jobs_in compute 1 COMPLETED
  touch gate3
  ends_with 0 "$client"
  expect jobs_in gpu 0
  await worker_jobs 0
}

slurm_a_pool_that_a_program_adds_follows_the_first_pools_range() {
  WEFT_QUEUE=compute exits 0 client.out ./app cluster pool=shared,16GiB scale=1 nap=20,1
  expect jobs_in shared 0
  WEFT_QUEUE=shared exits 0 client.out ./app cluster pool=compute,3GiB memory=2 nap=1,0
  expect jobs_in shared 0
  await worker_jobs 0
}

slurm_a_child_whose_parent_holds_the_memory_gets_another_job_if_there_may_be_one() {
  exits 0 client.out weft slurm --queue shared --cores 2 --memory 3GiB --adapt 0:2 -- ./app memory=2 nest
  exits 1 client.out weft slurm --queue shared --cores 2 --memory 3GiB --adapt 0:1 -- ./app memory=2 nest
  expect has client.out 'in a cycle'
}

slurm_the_jobs_for_a_gang_wait_in_the_queue_together() {
  scontrol update partition=shared state=down
  exits 0 client.out weft slurm --queue shared --cores 2 --adapt 0:8 -- ./app gang=4 &
  await worker_jobs 4 PENDING
  scontrol update partition=shared state=up
  ends_with 0 $!
  expect worker_jobs 4 all
}

slurm_a_task_that_fits_no_pool_fails_at_once_and_lists_them() {
  exits 1 client.out weft slurm --queue shared --adapt 0:1 : --queue gpu --gres gpu:1 --memory 8GiB -- ./app memory=9 nap=1,0
  expect has client.out '^error: .*nap.* fits no pool of Slurm jobs. It needs 1 cpu, 9 GiB' \
    'of pool shared has 1 cpu, 1000 MiB of memory; one of pool gpu has 1 cpu, 1 gpu, 8 GiB of memory' '--memory'
  expect worker_jobs 0 all
}

slurm_a_dry_run_shows_each_pool_and_one_refusal_starts_none() {
  exits 0 dry.out weft slurm --queue shared --account lab --adapt 0:10 : --queue gpu --gres gpu:4 --walltime 3h --dry-run
  expect has_lines 2 dry.out '^#SBATCH --account=lab$'
  expect has_lines 1 dry.out '^#SBATCH --gres=gpu:4$'
  expect has dry.out '^# Pool: +shared, with 0 to 10 jobs' '^# Pool: +gpu \(GPU\), with 0 to 10 jobs, each of 4 workers'
  exits 1 refused.out weft slurm --queue shared --jobs 1 : --queue gpu --gres gpu:5 -- ./app touch=started
  expect has refused.out 'does not fit partition gpu'
  exits 2 usage.out weft slurm --queue shared : -- ./app
  expect has usage.out "a ':' needs flags on both sides"
  exits 2 usage.out weft slurm --queue shared --partition x : --queue gpu
  expect has usage.out 'has no flag --partition'
  exits 2 usage.out weft slurm --port 9000 : --port 9001 -- ./app
  expect has usage.out '--port: it is a setting of the whole cluster'
  exits 0 colon.out weft slurm --queue shared --job-script-prologue : --dry-run
  expect has_lines 1 colon.out '^#!'
  expect test ! -e started
  expect worker_jobs 0 all
}

slurm_a_pool_that_fails_does_not_stop_the_others() {
  exits 1 client.out weft slurm --queue shared --adapt 0:1 : --queue gpu --resources licence=1 \
    --job-extra-directives=--constraint=none --no-check -- ./app nap=3,0 need=licence nap=1,0
  expect has client.out '^3 done' '^error: .*nap.* cannot start: in pool gpu, Slurm refused'
}

slurm_cpu_and_gpu_jobs_give_the_right_answer_through_a_preemption() {
  local client
  if [[ ! -x ${bin:?}/mixed_jobs ]]; then
    echo "Skipped: this build has no CUDA"
    exit 77
  fi
  export WEFT_SCHEDULER_FILE=cluster.json
  # The GPU job waits until the jobs that prepared its data have been preempted.
  scontrol update partition=gpu state=down
  "${root:?}/tests/with-fake-gpus" --count 4 -- mixed_jobs scavenge gpu 24 >client.out 2>&1 &
  client=$!
  await jobs_in gpu 1 PENDING
  await status_has '"name":"prepare","pending":[0-9]+,"finished":[1-9]'
  preempt
  await has client.out 'worker job [0-9]+ was preempted'
  scontrol update partition=gpu state=up
  ends_with 0 "$client"
  expect has client.out '^The mean is 1.5708, which is correct.$'
  expect jobs_in gpu 1
  await worker_jobs 0
}
