# shellcheck shell=bash
# Workers that reach the end of their lifetime or job, and work that outlasts them.

# keep_workers OPTION...: starts one worker after another, for as long as the client with the id $client lives.
keep_workers() {
  local lives=0
  until has_ended "$client"; do
    exits 0 "life-$((++lives)).log" weft worker --nthreads 1 "$@"
    ((lives < 50)) || fail "the client has not finished after $lives workers"
  done
}

local_workers_drain_at_the_end_of_their_lifetime() {
  local client
  start_scheduler
  ./app keep nap=30,100 fetch >client.out 2>&1 &
  client=$!
  # The lifetimes overlap, as those of a job and its replacement do, so that a draining worker has a successor.
  local life
  for ((life = 1; life <= 20; ++life)); do
    weft worker --nthreads 1 --lifetime 60s --drain-margin 59s 2>"life-$life.log" &
    await has "life-$life.log" 'draining, because its lifetime ends'
    if has_ended "$client"; then break; fi
  done
  ends_with 0 "$client"
  expect test "$life" -ge 3
  expect has client.out '^30 done, last attempt 0$' '^kept 5000050000$'
  expect has_lines 30 naps
  expect has_lines 1 made
  expect has cluster.log 'has drained'
}

local_a_task_does_not_hop_between_workers_that_get_sigterm() {
  local client name worker workers=()
  start_scheduler
  for name in a b c; do
    weft worker --nthreads 1 --name "$name" 2>"$name.log" &
    workers+=($!)
  done
  ./app wait=3 hold=1,gate >client.out 2>&1 &
  client=$!
  await has_lines 1 held
  for worker in "${workers[@]}"; do
    kill -TERM "$worker"
    sleep 0.2 # The test is about signals that arrive at different times.
  done
  await has_lines 2 cluster.log 'has drained'
  touch gate
  ends_with 0 "$client"
  for worker in "${workers[@]}"; do ends_with 0 "$worker"; done
  expect has client.out '^1 done, last attempt 0$'
  expect has_lines 1 held
}

local_a_task_without_progress_fails_after_three_lifetimes() {
  local client
  start_scheduler
  ./app hold=1,gate >client.out 2>&1 &
  client=$!
  await status_has '"waiting":1'
  keep_workers --lifetime 1s
  ends_with 1 "$client"
  expect has client.out '^error: .*hold.* made no progress through 3 whole worker lifetimes'
}

slurm_a_worker_learns_when_its_job_ends_and_is_replaced_in_time() {
  local client
  weft slurm --queue shared --walltime 1m --drain-margin 57s -- ./app keep await=gate fetch >client.out 2>&1 &
  client=$!
  await job_is 1 COMPLETED
  expect has weft-logs/weft-1.log 'draining, because its job ends in'
  touch gate
  ends_with 0 "$client"
  expect has client.out '^kept 5000050000$'
  expect has_lines 1 made
}

# Each tree has 6.4 s of work, and each job one core for 2 s.
slurm_trees_that_outlast_a_job_finish_across_generations_of_jobs() {
  exits 0 client.out weft slurm --queue shared --cores 1 --adapt 0:2 --lifetime 2s -- ./app tree=2,64,100
  expect has client.out "^sum $((128 * 127 / 2))$"
  expect has_lines 2 client.out '^a tree took ([3-9]|[1-9][0-9]+) workers$'
  expect test "$(wc -l <naps)" -lt 256 # A parent that runs again finds its finished children.
  expect test "$(compgen -G 'weft-logs/*.log' | wc -l)" -ge 6
  await worker_jobs 0
}
