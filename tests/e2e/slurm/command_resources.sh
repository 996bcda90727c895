# shellcheck shell=bash
# `weft run`: resources.

# licensed_commands COUNT: prints commands that fail if more than two run at once, and hang unless two do.
licensed_commands() {
  cat >licensed <<'END'
if mkdir seat1; then seat=seat1; else mkdir seat2 || exit 1; seat=seat2; touch both; fi
until [ -e both ]; do sleep 0.02; done
sleep 0.1
rmdir $seat
END
  rm -f both
  for _ in $(seq "$1"); do echo 'sh licensed'; done
}

local_run_shares_its_resources_among_all_workers() {
  licensed_commands 8 >list
  exits 0 run.log weft run list --resources licence=2 --nworkers 3 --nthreads 2

  # The first command holds everything until the last, which asks for nothing, has passed those that wait. Its failure
  # frees what it held.
  printf '%s\n' '#weft --resources licence=4' 'until [ -e passed ]; do sleep 0.02; done; exit 3' \
    '#weft --resources licence=2' "$(licensed_commands 6)" '#weft' 'touch passed' >list
  exits 1 run.log weft run list --resources licence=4,spare=1 --nworkers 3 --nthreads 2
  expect has run.log '7 succeeded, and 1 failed: line 2$' 'spare limits nothing'
}

local_run_refuses_a_request_that_nothing_offers() {
  printf '%s\n' 'touch ran' '#weft wait' '#weft --resources licence=3' true >list
  exits 2 run.log weft run list --resources license=3
  expect has run.log 'list, line 3: .*licence=3, which nothing offers: the run has license'
  exits 2 run.log weft run list --resources licence=2 --dry-run
  expect has run.log 'list, line 3: .*the whole run has only 2'
  WEFT_RESOURCES=licence=1 exits 2 run.log weft run list
  expect has run.log 'nothing offers: a worker has licence=1'
  expect files 0 ran
  WEFT_RESOURCES=licence=3 exits 0 run.log weft run list
}

local_run_uses_the_resources_of_a_running_cluster_or_its_own() {
  start_scheduler
  weft worker --name plain --nthreads 4 2>plain.log &
  weft worker --name licensed --nthreads 4 --resources licence=2 2>licensed.log &
  await status_has '"name": ?"plain"'
  { echo '#weft --resources licence=1' && licensed_commands 6; } >list
  exits 0 run.log weft run list
  expect has_lines 6 weft-output/list.1/lines.tsv ' on licensed'
  licensed_commands 6 >list
  exits 0 run.log weft run list --resources seat=2
  printf '#weft --resources db=1\ntrue\n' | exits 2 run.log weft run -
  expect has run.log 'db=1, which nothing offers: a worker has licence=2.*start a worker'
}

slurm_run_shares_its_resources_among_ranks_and_jobs() {
  licensed_commands 8 >list
  local run='srun weft run list --resources licence=2'
  job_ends_with 0 "$(submit job "$run --dry-run && $run" --nodes=2 --ntasks-per-node=2)"
  expect has_lines 1 job.out '8 would run'
  expect has job.out '8 succeeded$'
  rm both
  exits 0 run.log weft slurm --queue shared --cores 4 --processes 2 --jobs 2 -- weft run list --resources licence=2
  { echo '#weft --resources licence=1' && licensed_commands 6; } >list
  exits 0 run.log weft slurm --queue shared --cores 4 --resources licence=2 --adapt 0:1 -- weft run list
}
