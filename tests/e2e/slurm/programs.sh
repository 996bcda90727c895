# shellcheck shell=bash
# Clusters that are started by hand, and which build of which program their workers run.

slurm_scheduler_and_workers_meet_in_either_order_over_a_stale_file() {
  local job
  start_scheduler
  kill -KILL "${scheduler:?}"
  ends_with 137 "$scheduler"
  cp cluster.json stale.json

  # A worker logs its slots just before it first reads the file.
  job=$(submit job 'srun weft worker 2>early.log &
    until [ -s early.log ]; do sleep 0.1; done
    weft scheduler &
    ./app wait=2 workers && weft shutdown && wait
    cp stale.json cluster.json
    weft scheduler &
    until weft status >/dev/null 2>&1; do sleep 0.1; done
    srun weft worker &
    ./app wait=2 tree=2,8,0 && weft shutdown && wait' --nodes=2 --ntasks-per-node=1)
  job_ends_with 0 "$job"
  expect has job.out ' on sn1 with 1$' ' on sn2 with 1$' '^sum 120$'
  expect files 0 cluster.json
}

local_workers_follow_rebuilds_and_a_second_program_waits_its_turn() {
  local worker first second
  start_scheduler
  weft worker --nthreads 1 --name early 2>early.log &
  worker=$!
  ./app revision touch=ready await=gate wait=2 revision hold=2,gate2 >first.out 2>&1 &
  first=$!
  await test -e ready

  build_revision 2
  ./app revision >second.out 2>&1 &
  second=$!
  await has second.out 'This client is queued'
  # A worker that comes after the rebuild still gets the build of the client that is being served.
  weft worker --nthreads 1 --name late 2>late.log &
  touch gate
  await has_lines 2 held
  expect_not has second.out '^client'
  build_revision 1 # A rebuild does not change the program of the waiting client either.
  touch gate2
  ends_with 0 "$first"
  ends_with 0 "$second"
  expect has_lines 2 first.out '^client 1, task 1$'
  expect has second.out '^client 2, task 2$'

  exits 0 third.out ./app revision
  expect has third.out '^client 1, task 1$'
  weft shutdown
  ends_with 0 "$worker"
  ends_with 0 "$scheduler"
  expect files 0 '.app.weft-*'
}

local_a_program_that_is_rebuilt_before_the_first_worker_comes_still_runs() {
  local client
  start_scheduler
  ./app touch=ready revision >client.out 2>&1 &
  client=$!
  await test -e ready
  expect files 0 '.app.weft-*'
  build_revision 2
  weft worker --nthreads 1 2>worker.log &
  ends_with 0 "$client"
  expect has client.out '^client 1, task 1$'
}

local_different_builds_never_mix() {
  local client
  cp app old
  build_revision 2
  start_scheduler
  weft worker --program ./old --nthreads 1 2>old.log &
  await status_has serving
  exits 1 refused.out ./app revision
  expect has refused.out 'the builds differ.*/old.*/app'

  ./old touch=ready await=gate revision >client.out 2>&1 &
  client=$!
  await test -e ready
  exits 1 new.log weft worker --program ./app --nthreads 1
  expect has new.log 'the builds differ'
  expect files 0 '.*.weft-*'
  touch gate
  ends_with 0 "$client"
  expect has client.out '^client 1, task 1$'
}

local_the_links_of_dead_schedulers_are_cleared_and_those_of_living_ones_kept() {
  local name living
  touch .app.weft-notes
  for name in living dead; do
    start_scheduler "$name"
    weft worker --nthreads 1 2>"$name-worker.log" &
    exits 0 "$name.out" ./app revision
    living=${living:-$(compgen -G '.app.weft-????????')}
  done
  kill -KILL "$scheduler"
  ends_with 137 "$scheduler"
  expect files 2 '.app.weft-????????'

  start_scheduler next
  exits 0 next.out ./app
  expect files 1 '.app.weft-????????'
  expect test -e "$living" -a -e .app.weft-notes
}
