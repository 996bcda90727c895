# shellcheck shell=bash
# Actors in jobs that come and go.

slurm_an_actor_that_is_a_value_outlives_its_jobs() {
  local client
  weft slurm --queue shared --adapt 0:1 --job-idle-timeout 1s -- ./app count=100 await=gate count=100 \
    >client.out 2>&1 &
  client=$!
  await has client.out '^counted 100$'
  await worker_jobs 0
  touch gate
  ends_with 0 "$client"
  expect has client.out '^counted 200$'
  expect_not files 1 'weft-logs/*.log'
}

slurm_an_actor_that_cannot_move_keeps_its_job_while_others_go() {
  local client
  export WEFT_SCHEDULER_FILE=cluster.json WEFT_QUEUE=shared
  ./app cluster scale=2 wait=2 count_fixed=100 scale=0 await=gate count_fixed=100 >client.out 2>&1 &
  client=$!
  await has client.out '^counted 100$'
  await worker_jobs 1
  await status_has '"jobs_note":"worker job [0-9]+ stays above the target of 0 jobs'
  touch gate
  ends_with 0 "$client"
  expect has client.out '^counted 200$'
}

local_an_actor_moves_off_a_worker_that_gets_sigterm() {
  local client worker
  WEFT_TRACE=trace.json start_scheduler
  weft worker --nthreads 1 --name first 2>first.log &
  worker=$!
  ./app count=100 await=gate count=100 await=gate2 >client.out 2>&1 &
  client=$!
  await has client.out '^counted 100$'
  await status_has '"actors":1'
  await status_has '"done":101,"pending":0,"cancelled":0,"fraction":1'
  kill -TERM "$worker"
  ends_with 0 "$worker"
  weft worker --nthreads 1 --name second 2>second.log &
  touch gate
  await has client.out '^counted 200$'
  await status_has '"tasks":\{"waiting":0,"running":0,"seceded":0,"finished":201,"failed":0,"cancelled":0'
  await status_has '"problems":\[\]'
  touch gate2
  ends_with 0 "$client"
  weft shutdown
  ends_with 0 "${scheduler:?}"
  expect has trace.json 'Counter \(save\)' 'Counter \(restore\)'
}
