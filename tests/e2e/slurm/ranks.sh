# shellcheck shell=bash
# A cluster inside one job.

# launches LAUNCHER: the ranks form a cluster, and the launcher ends with main's status, however main ends.
launches() {
  local one two
  one=$(submit one "$1 ./app workers tree=2,8,0 return=3" --nodes=1 --ntasks=2 --cpus-per-task=2 --mem=600)
  two=$(submit two "$1 ./app exit=4; echo status \$?; $1 ./app abort; echo status \$?
                    $1 ./app workers tree=2,8,0" --nodes=2 --ntasks-per-node=2)
  job_ends_with 3 "$one"
  expect has one.out '^sum 120$' '^rank-0 on sn' '^rank-1 on sn'
  expect has_lines 2 one.out 'worker rank-. has .* slots? \(.*\) and 300.* MiB of memory .*SLURM_MEM_PER_NODE=600'
  job_ends_with 0 "$two"
  expect has two.out '^status 4$' '^status 134$' '^sum 120$'
  expect has_lines 2 two.out '^rank-[01] on sn1 with 1$'
  expect has_lines 2 two.out '^rank-[23] on sn2 with 1$'
  expect files 0 'weft-*.json'
}

slurm_ranks_of_srun_form_a_cluster_and_end_with_the_status_of_main() {
  launches srun
}

slurm_ranks_of_mpirun_form_a_cluster_and_end_with_the_status_of_main() {
  require_mpirun
  launches mpirun
}

slurm_two_jobs_in_one_folder_never_meet_and_a_requeued_one_starts_clean() {
  local first second
  first=$(submit first 'srun ./app wait=2 touch=ready await=gate workers tree=1,4,0' --ntasks=2 --requeue)
  second=$(submit second 'srun ./app wait=3 touch=ready await=gate workers tree=1,4,0' --ntasks=3)
  await has_lines 2 ready
  scontrol requeue "$first"
  await job_is "$first" PENDING
  expect test -s "weft-$first.json"
  # Slurm would delay the requeued job for two minutes. Two seconds remain, since a node refuses a job in the second in
  # which that job ended there.
  scontrol update JobId="$first" StartTime=now+2
  await has_lines 3 ready
  touch gate
  job_ends_with 0 "$first"
  job_ends_with 0 "$second"
  expect has_lines 2 first.out '^rank-'
  expect has_lines 3 second.out '^rank-'
  expect has first.out '^sum 6$'
  expect files 0 'weft-*.json'
}

slurm_a_run_survives_the_loss_of_a_node() {
  local job
  job=$(submit job 'srun --no-kill ./app wait=2 hold=2,gate tree=2,8,0' --nodes=2 --ntasks-per-node=1 --no-kill)
  await has_lines 2 held
  scontrol update NodeName=sn2 State=DOWN Reason=test
  await has job.out 'worker rank-1 on sn2 .*(lost|killed|drained|ended)'
  touch gate
  await job_is "$job" 'COMPLETED|FAILED'
  expect has job.out '^2 done' '^sum 120$'

  # srun exits with an error for the lost rank. A client that runs beside srun keeps its own exit status.
  rm held gate
  job=$(WEFT_SCHEDULER_FILE=cluster.json submit beside 'weft scheduler & srun --no-kill weft worker &
    ./app wait=2 hold=2,gate' --partition=compute --nodes=2 --ntasks-per-node=1 --cpus-per-task=1 --no-kill)
  await has_lines 2 held
  scontrol update NodeName=cn2 State=DOWN Reason=test
  await has beside.out 'worker .* on cn2 .*(lost|killed|drained|ended)'
  touch gate
  job_ends_with 0 "$job"
}

slurm_a_rank_that_starts_after_main_has_ended_exits_at_once() {
  local job
  cat >rank <<'SCRIPT'
if [ "$SLURM_PROCID" = 1 ]; then until [ -e over ]; do sleep 0.1; done; fi
./app workers tree=1,4,0 return=5
status=$?
echo "rank $SLURM_PROCID: $status"
touch over
exit $status
SCRIPT
  job=$(submit job 'srun sh rank' --ntasks=2)
  job_ends_with 5 "$job"
  expect has job.out '1 of 2 ranks have not connected' '^sum 6$' '^rank 1: 0$'
}

# rank_zero_fails NAME LAUNCHER COMMAND OPTION...: submits a job in which only rank 0 runs COMMAND before the program.
# A rank that waited for its death timeout of five minutes would outlast any `await`.
rank_zero_fails() {
  # shellcheck disable=SC2016 # The rank's shell expands it.
  printf 'if [ "${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}" = 0 ]; then %s; fi\nexec ./app workers\n' "$3" >"$1.rank"
  submit "$1" "$2 sh $1.rank" "${@:4}"
}

slurm_ranks_end_with_the_reason_when_rank_0_cannot_start() {
  local setting port folder
  start_scheduler
  unset WEFT_SCHEDULER_FILE
  port=$(sed -nE 's/.*"address".*:([0-9]+)".*/\1/p' cluster.json)
  touch plain
  setting=$(rank_zero_fails setting srun 'export WEFT_NTHREADS=many' --nodes=2 --ntasks=3)
  port=$(WEFT_PORT=$port rank_zero_fails port srun true --nodes=2)
  folder=$(WEFT_SCHEDULER_FILE=plain/cluster.json rank_zero_fails folder srun true --nodes=2)
  job_ends_with 1 "$setting"
  expect has_lines 2 setting.out 'rank [12] ends, because rank 0 could not start: WEFT_NTHREADS'
  job_ends_with 1 "$port"
  expect has port.out 'rank 1 ends, because rank 0 could not start: .*in use'
  job_ends_with 1 "$folder"
  expect has folder.out 'rank 1 ends, because the ranks cannot meet, since plain/cluster.json.* cannot be written'
}

slurm_ranks_end_when_rank_0_dies_before_init_but_wait_for_a_slow_one() {
  local alone beside slow mpi
  require_mpirun
  alone=$(rank_zero_fails alone srun 'exit 3' --nodes=2 --ntasks-per-node=1)
  # shellcheck disable=SC2016 # The rank's shell expands it.
  beside=$(rank_zero_fails beside srun 'kill -KILL $$' --nodes=2 --ntasks=3)
  # mpirun itself ends the others for any status but 0.
  mpi=$(rank_zero_fails mpi mpirun 'exit 0' --nodes=1 --ntasks=2)
  # By its first warning, rank 1 has checked on rank 0.
  slow=$(rank_zero_fails slow srun 'until grep -q "waiting for rank 0" slow.out; do sleep 0.1; done; sleep 2' --nodes=2)
  printf '#!/bin/bash\n#SBATCH -p shared\n#SBATCH hetjob\n#SBATCH -p gpu\nsrun --het-group=0,1 sh alone.rank\n' |
    sbatch --output=het.out
  job_ends_with 3 "$alone"
  expect has alone.out 'rank 1 ends, because rank 0 could not start: its process ended before weft::init'
  job_ends_with 137 "$beside"
  expect has_lines 2 beside.out 'rank [12] ends, because rank 0 could not start'
  job_ends_with 0 "$mpi"
  expect has mpi.out 'rank 1 ends, because rank 0 could not start'
  await has het.out 'rank 1 ends, because rank 0 could not start'
  job_ends_with 0 "$slow"
  expect has_lines 2 slow.out '^rank-. on sn'
}

slurm_a_program_without_srun_uses_its_job_but_refuses_the_login_node() {
  local small large
  small=$(submit small './app workers tree=1,4,0' --cpus-per-task=1)
  large=$(submit large './app workers' --ntasks=2 --cpus-per-task=1)
  job_ends_with 0 "$small"
  job_ends_with 0 "$large"
  expect has small.out '^sum 6$' 'has 1 slot .*SLURM_CPUS_PER_TASK=1.* 1000 MiB of memory .*SLURM_MEM_PER_CPU'
  expect has_lines 1 small.out '^worker.* on sn. with 1$'
  expect has_lines "$(($(nproc) > 1 ? 2 : 1))" large.out '^worker.* on sn. with 1$'

  exits 1 refusal.out salloc --partition=shared --ntasks=2 ./app workers
  expect has refusal.out 'login node' '^ *srun ./app workers$'
  exits 0 advice.out salloc --partition=shared --ntasks=2 srun ./app workers
  expect has_lines 2 advice.out '^rank-. on sn'
}

slurm_ranks_use_ipv6_or_the_interfaces_and_ports_that_they_are_given() {
  local job
  job=$(WEFT_HOST=::1 WEFT_PORT=9100:9101 WEFT_WORKER_PORT=9200:9201 \
    submit six 'srun ./app keep touch=ready await=gate fetch' --nodes=2 --ntasks-per-node=1)
  await has_lines 1 ready
  export WEFT_SCHEDULER_FILE=weft-$job.json
  expect status_has '"tcp://\[::1\]:9100".*\[::1\]:920[01]".*\[::1\]:920[01]"'
  touch gate
  job_ends_with 0 "$job"
  expect has six.out '^kept 5000050000$'

  export WEFT_SCHEDULER_FILE=split.json
  job=$(WEFT_SCHEDULER_INTERFACE=lo WEFT_WORKER_INTERFACE=opa0,ib0,lo \
    submit split 'srun ./app keep touch=ready await=gate2 fetch' --ntasks=2)
  await has_lines 2 ready
  local workers=127.0.0.1
  if [[ $(</proc/net/dev) == *ib0:* ]]; then workers=192.0.2.10; fi
  expect status_has "\"tcp://127.0.0.1:.*\"address\":\"[^\"]*$workers:"
  touch gate2
  job_ends_with 0 "$job"
  expect has split.out '^kept 5000050000$' opa0
}

slurm_the_examples_run() {
  local script job jobs=()
  require_mpirun
  find "${bin:?}" -maxdepth 1 -type f -not -name '.*' -exec ln -s {} . \;
  for script in "${root:?}"/examples/*.sbatch; do
    # The GPU tests run the examples that ask for GPUs, with the stand-in for CUDA. resume.sh runs many_days.sbatch.
    has "$script" '^#SBATCH.*(gpu|-G|many-days)' || jobs+=("$(sbatch --parsable --partition=shared "$script")")
  done
  expect test "${#jobs[@]}" -ge 3
  for job in "${jobs[@]}"; do
    job_ends_with 0 "$job"
    expect has "slurm-$job.out" 'which is correct'
  done
  exits 0 adaptive.out env WEFT_QUEUE=shared ./adaptive
  expect has adaptive.out 'add up to 338350'
  await worker_jobs 0
}

slurm_two_steps_of_one_job_never_meet() {
  local job
  cat >rank <<'SCRIPT'
if [ "$SLURM_PROCID" = 1 ]; then until [ "$(cat ./*.step | grep -c 'scheduler at')" -ge 2 ]; do sleep 0.1; done; fi
exec ./app wait=2 workers
SCRIPT
  # shellcheck disable=SC2016 # The job's shell expands it.
  job=$(submit job 'for n in 1 2; do srun --exact --ntasks=2 sh rank >$n.step 2>&1 & done; wait' --ntasks=4)
  job_ends_with 0 "$job"
  expect has_lines 2 1.step '^rank-'
  expect has_lines 2 2.step '^rank-'
  expect files 0 'weft-*'
}

local_a_scheduler_does_not_take_the_file_of_one_that_runs() {
  export WEFT_SCHEDULER_FILE=cluster.json
  weft scheduler --host 127.0.0.1 2>first.log &
  await status_has uptime
  exits 1 second.out weft scheduler --host 127.0.0.1
  expect has second.out 'still running'
  exits 0 shutdown.out weft shutdown
}
