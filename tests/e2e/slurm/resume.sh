# shellcheck shell=bash
# Runs that resume from a checkpoint. The program is tests/e2e/resume/program/main.cpp.

saved() { grep -qE "^$2 +$3 " <<<"$(weft checkpoint "$1" 2>/dev/null)"; }

no_jobs_are_left() { [[ -z $(squeue --noheader) ]]; }

# scancel ends a job as its time limit does, with SIGTERM and then SIGKILL, but without the minute's wait.
slurm_a_run_of_many_days_resubmits_itself_and_resumes() {
  touch hold-15
  # The partition has a default of its own for memory, which must not clash with this.
  sbatch --partition=shared --mem=3G "${root:?}/examples/many_days.sbatch" "${bin:?}/resumer_1" tree=16,0
  await saved many-days.db leaf 15
  await saved many-days.db branch 26
  scancel 1
  await job_is 2 RUNNING
  rm hold-15
  job_ends_with 0 2
  expect has slurm-2.out 'Saved so far: .*41 results' '^120$' 'SLURM_MEM_PER_NODE=3072'
  expect has_lines 17 runs '^leaf'
  expect job_is 3 CANCELLED
}

slurm_a_run_of_many_days_stops_at_an_error_of_its_own() {
  echo 'my thesis' >many-days.db
  sbatch --partition=shared "${root:?}/examples/many_days.sbatch" "${bin:?}/resumer_1" squares=2
  job_ends_with 1 1
  # A failure to list the checkpoint may be temporary, so it must not end the chain of jobs. Only the program's failure
  # does.
  expect has slurm-1.out 'Saved so far: unknown. Next job: 2\.' 'is not a weft checkpoint'
  await no_jobs_are_left
  expect job_is 2 CANCELLED
}

slurm_a_run_of_many_days_stops_when_its_jobs_save_nothing() {
  local job
  sbatch --partition=shared "${root:?}/examples/many_days.sbatch" sleep 600
  for job in 1 2 3; do
    await has "slurm-$job.out" 'Next job'
    scancel "$job"
  done
  job_ends_with 1 4
  expect has slurm-4.out 'three jobs in a row saved nothing'
  await no_jobs_are_left
}

slurm_every_rank_ends_when_the_checkpoint_is_refused() {
  echo 'my thesis' >run.db
  WEFT_CHECKPOINT=run.db exits 1 job.out srun --partition=shared --ntasks=2 "${bin:?}/resumer_1" squares=2
  expect has job.out 'rank 1 ends, because rank 0 could not start: .*is not a weft checkpoint'
  expect has run.db '^my thesis$'
}

slurm_every_rank_ends_when_another_run_has_the_checkpoint() {
  touch hold-1
  WEFT_CHECKPOINT=run.db "${bin:?}/resumer_1" tree=2,0 >first.out 2>&1 &
  await saved run.db leaf 1
  WEFT_CHECKPOINT=run.db exits 1 job.out srun --partition=shared --nodes=2 "${bin:?}/resumer_1" squares=2
  expect has job.out 'rank 1 ends, because rank 0 could not start: .*run.db'
  rm hold-1
  ends_with 0 $!
}

slurm_worker_jobs_stay_until_the_last_result_is_saved() {
  exits 0 client.out weft slurm --queue shared --checkpoint run.db -- "${bin:?}/resumer_1" unfetched=3000000
  expect saved run.db series 1
  exits 0 client.out weft slurm --queue shared --jobs 0 --checkpoint run.db -- "${bin:?}/resumer_1" series=1,3000000
  expect has client.out '^4499998500000$'
}
