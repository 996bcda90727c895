# shellcheck shell=bash
# What a process owns when Slurm's variables are inherited, are another component's, or are missing.
# shellcheck disable=SC2016 # The jobs' shells expand the scripts.

# has_mib FILE WORKER MIB: the log says that the worker has that much memory.
has_mib() { has "$1" "worker $2 has .* of memory \($(($3 << 20)) bytes"; }

slurm_each_component_of_a_heterogeneous_job_has_its_own_memory() {
  local out
  cat >job <<'SCRIPT'
#!/bin/bash
#SBATCH --partition=shared --nodes=1 --ntasks=1 --mem=1000
#SBATCH hetjob
#SBATCH --partition=gpu --nodes=1 --ntasks=2 --mem=4000
srun --het-group=0,1 ./app wait=3 workers >batch.out 2>&1
touch over
SCRIPT
  sbatch job
  # Here srun makes the job, and gives no variable for memory at all.
  exits 0 direct.out srun --partition=shared --mem=1000 ./app wait=3 : --partition=gpu --nodes=1 --ntasks=2 --mem=4000 ./app
  await test -e over
  for out in batch.out direct.out; do
    expect has_mib "$out" rank-0 1000
    expect has_mib "$out" rank-1 2000
    expect has_mib "$out" rank-2 2000
  done
  expect has_lines 3 batch.out '^rank-. on '
}

slurm_a_job_ignores_the_variables_of_the_job_that_submitted_it() {
  export WEFT_NWORKERS=1
  cat >inner <<'SCRIPT'
#!/bin/bash
#SBATCH --partition=shared --ntasks=2
./app workers
echo "status $?"
SCRIPT
  srun --partition=gpu --nodes=1 --ntasks=8 --gres=gpu:1 sh -c '[ $SLURM_PROCID != 0 ] || sbatch -o step.out inner'
  submit outer 'sbatch -o batch.out inner' --partition=gpu --mem=300
  local outputs=(step.out batch.out) out
  if command -v mpirun >/dev/null; then
    submit outer 'mpirun sh -c "[ \$OMPI_COMM_WORLD_RANK = 0 ] || sbatch -o rank.out inner"' --ntasks=2
    outputs+=(rank.out)
  fi
  for out in "${outputs[@]}"; do
    await has "$out" '^status'
    expect has "$out" '^status 0$' "^worker.* on sn. with $(($(nproc) > 1 ? 2 : 1))$"
    expect has_mib "$out" 'worker[^ ]*' 2000
  done
}

# The variables are those that pam_slurm_adopt gives an ssh session. The private cluster's nodes differ only by name.
slurm_an_ssh_session_on_a_node_of_the_job_has_the_jobs_share() {
  local job
  job=$(submit job 'sleep 600' --nodelist=sn2 --cpus-per-task=1 --mem=700)
  await job_is "$job" RUNNING
  SLURM_JOB_ID=$job exits 0 node.out unshare --user --map-root-user --uts sh -c 'hostname sn2 && exec ./app workers'
  expect has_lines 1 node.out '^worker.* on sn2 with 1$'
  expect has_mib node.out 'worker[^ ]*' 700
  SLURM_JOB_ID=$job exits 1 login.out ./app workers
  expect has login.out 'login node'
}

slurm_an_interactive_shell_has_all_its_tasks_cpus_but_a_script_in_a_terminal_is_a_rank() {
  local cpus=$(($(nproc) > 1 ? 2 : 1)) shell
  echo LaunchParameters=use_interactive_step >>"$SLURM_CONF"
  export SHELL=/bin/bash # What salloc starts. A login sets it, but cron and containers do not.
  for shell in 'salloc -p shared -n2 -c1' 'srun -p shared -n2 -c1 --pty bash'; do
    rm -f shell.out
    exits 0 terminal.log script --quiet --return --command "$shell" /dev/null <<<'./app workers >shell.out 2>&1; exit'
    expect has_lines "$cpus" shell.out '^worker.* on sn. with 1$'
    expect has_mib shell.out 'worker[^ ]*' $((2000 / cpus))
  done
  exits 0 terminal.log script --quiet --return --command \
    'srun -p shared -n2 --pty bash -c "./app wait=2 workers >>ranks.out 2>&1; true"' /dev/null </dev/null
  expect has_lines 2 ranks.out '^rank-. on sn'
}
