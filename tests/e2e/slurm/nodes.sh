# shellcheck shell=bash
# Jobs on demand that have several nodes.

slurm_a_job_of_two_nodes_goes_on_when_it_loses_one() {
  local client
  # shellcheck disable=SC2016 # The job expands it.
  weft slurm --queue shared --nodes 2 --cores 4 --processes 2 --memory 1GiB --job-extra-directives=--export=NONE \
    --job-script-prologue 'export WEFT_NAME=from-prologue-$SLURM_JOB_ID' \
    -- ./app wait=4 workers hold=8,gate >client.out 2>&1 &
  client=$!
  await has_lines 8 held
  expect has_lines 2 client.out '^from-prologue-1-0-[01] on sn1 with 2$'
  expect has_lines 2 client.out '^from-prologue-1-1-[01] on sn2 with 2$'
  scontrol update NodeName=sn2 State=DOWN Reason=test
  await has weft-logs/weft-1.log 'sn2: task 1: Killed'
  expect job_is 1 RUNNING
  touch gate
  ends_with 0 "$client"
  # The four tasks of the lost node ran again, and those of the other node did not.
  expect has_lines 12 held
  expect worker_jobs 1 all
  await worker_jobs 0
}

slurm_the_workers_on_every_node_drain_when_the_script_gets_sigterm() {
  WEFT_QUEUE=shared weft slurm --job-extra-directives=--nodes=2 --shebang '#!/bin/sh' \
    -- ./app wait=2 touch=ready await=gate >client.out 2>&1 &
  await test -e ready
  scancel --batch --signal=TERM 1
  job_ends_with 0 1
  expect has_lines 2 weft-logs/weft-1.log 'it got SIGTERM'
  touch gate
  ends_with 0 $!
}

slurm_a_prologue_may_take_srun_off_the_path() {
  exits 0 client.out weft slurm --queue shared --nodes 2 --job-script-prologue PATH=/nowhere -- ./app wait=2
}

slurm_the_demand_for_jobs_counts_all_their_nodes() {
  exits 0 client.out weft slurm --queue shared --nodes 2 --cores 2 --adapt 0:4 -- ./app nap=4,100
  expect worker_jobs 1 all
}

slurm_a_partition_with_a_least_size_gets_a_suggestion_of_nodes() {
  scontrol update PartitionName=shared MinNodes=2
  exits 1 small.out weft slurm --queue shared --dry-run
  expect has small.out 'MinNodes=2' 'would fit: --queue shared --nodes 2 '
  exits 0 fits.out env WEFT_QUEUE=shared WEFT_NODES=2 ./app cluster scale=1 wait=2
}

slurm_each_gpu_of_each_node_gets_a_worker() {
  local request count=0
  export WEFT_FAKE_GPUS_LIBRARIES=${bin:?}/../fake-gpus
  if [[ ! -e $WEFT_FAKE_GPUS_LIBRARIES/built ]]; then
    echo "Skipped: the stand-in GPUs are not built"
    exit 77
  fi
  for request in '--gres=gpu:2' '--ntasks-per-node=2 --gpus-per-task=1'; do
    exits 0 client.out "${root:?}/tests/with-fake-gpus" --count 4 -- \
      weft slurm --queue gpu --nodes 2 --job-extra-directives="$request" -- ./app wait=4
    expect has_lines 4 "weft-logs/weft-$((++count)).log" 'worker gn[12]-.* and the GPU '
    await worker_jobs 0
  done
}
