# shellcheck shell=bash
# Jobs on demand at sites with wrappers around Slurm's commands, modules, and several clusters.

# wrap COMMAND SCRIPT: puts SCRIPT in COMMAND's place. In it, $real is Slurm's own command.
wrap() {
  mkdir -p wrappers
  [[ $PATH == "$PWD/wrappers:"* ]] || PATH=$PWD/wrappers:$PATH
  rm -f "wrappers/$1"
  hash -r
  printf '#!/bin/bash\nreal=%q\n%s\n' "$(command -v "$1")" "$2" >"wrappers/$1"
  chmod +x "wrappers/$1"
}

# Sets $noisy_path to a PATH whose wrappers print the id of job 1 all around Slurm's answer, which they colour and leave
# without its last newline.
make_noisy_wrappers() {
  local command PATH=$PATH
  for command in sbatch squeue scontrol sinfo scancel; do
    # shellcheck disable=SC2016 # The wrapper expands it.
    wrap "$command" 'echo "Running: $0 $*"; echo 1; echo "Submitted batch job 1"; echo "1|RUNNING|a|b|c|d|e"
      echo "Scratch is temporarily full" >&2; printf 1
      answer=$("$real" "$@" | sed -E "s/[0-9]+/\x1b[1;32m&\x1b[0m/g; s/$/\r/")
      printf "%s" "$answer"; printf " hours left: 1"; printf 1 >&2'
  done
  noisy_path=$PATH
}

slurm_wrappers_may_print_anything() {
  local unrelated status noisy_path
  make_noisy_wrappers
  unrelated=$(submit unrelated 'sleep 600' --job-name=weft-worker)
  expect test "$unrelated" = 1
  export WEFT_QUEUE=shared
  for status in 0 137; do
    rm -f ready gate
    env PATH="$noisy_path" weft slurm --jobs 2 -- ./app wait=2 revision touch=ready await=gate >"$status.out" 2>&1 &
    await test -e ready
    if ((status == 0)); then touch gate; else kill -KILL $!; fi
    ends_with "$status" $!
    expect has_lines 2 "$status.out" 'submitted worker job [2-5]$'
    expect_not has "$status.out" 'warning'
    await worker_jobs 1
  done
  expect worker_jobs 5 all
  expect job_is "$unrelated" RUNNING

  exits 1 checked.out env PATH="$noisy_path" weft slurm --cores 9 --dry-run
  expect has checked.out 'CPUs=8' 'Slurm refuses it too'
  exits 1 refused.out env PATH="$noisy_path" weft slurm --gres fpga:1 -- ./app revision
  expect has refused.out '^error: .*Slurm refused.*Invalid generic resource'
}

slurm_a_wrapper_may_submit_a_copy_of_the_script() {
  # shellcheck disable=SC2016 # The wrapper expands it.
  wrap sbatch '"$real" --parsable <"$1"; echo "Core hours left:"; echo 12345'
  exits 0 client.out weft slurm --queue shared -- ./app revision
  expect has client.out 'submitted worker job 1$'
  await worker_jobs 0
}

slurm_a_job_that_slurm_records_after_the_end_is_cancelled() {
  # shellcheck disable=SC2016 # The wrapper expands it.
  wrap sbatch '(until [[ -e ended ]]; do sleep 0.05; done; "$real" --hold "$@") >/dev/null 2>&1 &
touch asked; echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1'
  exits 0 client.out weft slurm --queue shared -- ./app await=asked
  touch ended
  await job_is 1 CANCELLED
}

slurm_jobs_that_cannot_be_cancelled_at_the_end_are_cancelled_later() {
  # shellcheck disable=SC2016 # The wrapper expands it.
  wrap scancel "[[ -e $PWD/repaired ]] || exit 0"'; exec "$real" "$@"'
  exits 0 client.out weft slurm --queue shared --job-extra-directives=--hold -- ./app await=submitted &
  await worker_jobs 1
  touch submitted
  ends_with 0 $!
  expect has client.out 'may be left.*scancel 1$'
  touch repaired
  await worker_jobs 0
}

slurm_a_failing_prologue_line_is_reported_and_a_login_shell_has_the_modules() {
  export HOME=$PWD WEFT_QUEUE=shared
  echo 'site_module() { touch loaded; }' >.bash_profile
  exits 0 plain.out weft slurm --jobs 2 --job-script-prologue 'cd .' --job-script-prologue 'site_module load gcc' \
    -- ./app wait=2
  expect has_lines 1 plain.out 'warning: line 2 of the prologue, .site_module load gcc., failed with status 127'
  expect has plain.out 'site_module: command not found' --shebang
  exits 0 login.out weft slurm --shebang '#!/bin/bash -l' --job-script-prologue 'site_module load gcc' -- ./app revision
  expect_not has login.out warning
  expect files 1 loaded
  exits 2 invalid.out weft slurm --shebang '#!/usr/bin/env bash -l' --dry-run
}

slurm_without_the_check_the_verdict_is_left_to_slurm() {
  exits 0 dry.out weft slurm --queue shared --walltime 3h --no-check --dry-run
  exits 1 client.out weft slurm --queue shared --walltime 3h --no-check -- ./app revision
  expect has client.out '^error: .*PartitionTimeLimit'
  await worker_jobs 0
}

slurm_jobs_for_another_cluster_never_run_on_this_one() {
  exits 1 other.out env SBATCH_CLUSTERS=other weft slurm --queue shared -- ./app revision
  expect has other.out "^error: .*'other' can't be reached"
  exits 1 several.out env SLURM_CLUSTERS=private,other weft slurm --queue shared --dry-run
  expect has several.out 'more than one cluster'
  expect worker_jobs 0 all
}
