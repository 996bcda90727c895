#!/usr/bin/env bash
# Records what processes see under a real Slurm, for the table in launch_info_test.cpp:
#
#   capture.sh MPICH_MPIEXEC OPEN_MPI_5_MPIRUN >captured.txt
#
# The mpirun in PATH must be that of Open MPI 4. environments.hpp describes the output.
# shellcheck disable=SC2016 # The jobs' shells expand the scripts.
set -eu
self=$(realpath "$0")

# describe NAME: writes the evidence about this process to a file named for NAME and its rank.
describe() {
  local pid=$$ name=$1 fields
  local rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}
  {
    echo "[$name $rank]"
    echo "host $(hostname)"
    while ((pid > 1)); do
      read -ra fields <<<"$(sed 's/.*) //' "/proc/$pid/stat")"
      echo "process $pid ${fields[2]} ${fields[4]} $(tr '\0' ' ' <"/proc/$pid/cmdline" | sed -E 's,/[^ ]*/,,g; s/ +$//' | cut -c-90)"
      pid=${fields[1]}
    done | sed -E '/^process [0-9 ]+bash capture.sh --inside/,$d'
    scontrol --details show job "${SLURM_JOB_ID:-0}" 2>/dev/null | sed -nE 's/^ *(JobId=[0-9]+|Nodes=.*).*/record \1/p'
    env | grep -E '^(SLURM|ENVIRONMENT=|CUDA_VISIBLE|OMPI_COMM_|OMPI_MCA_(orte_prec|ess_base_jobid|hwloc)|PMI_|PMIX_NAMESPACE|MPI_LOCAL)' |
      grep -vE '^SLURM_(CONF|WORKING|SUBMIT|PRIO|UMASK|TOPO|CLUSTER|LAUNCH|SRUN|CPU_BIND|NODE_ALIASES|JOB_(.ID|USER|NAME))|_PACK_' |
      sort | paste -sd ' ' | fold -sw 110 | sed 's/^/variables /; s/ $//'
    echo
  } >"$name.$rank.txt"
}

until_idle() { while [[ -n $(squeue --noheader) ]]; do sleep 0.1; done; }

job() {
  sbatch --quiet --partition=shared "${@:2}" --wrap "$1"
  until_idle
}

heterogeneous_job() {
  printf '#!/bin/bash\n#SBATCH %s\n#SBATCH hetjob\n#SBATCH %s\n%s\n' "$2" "$3" "$1" | sbatch --quiet
  until_idle
}

in_terminal() { script --quiet --return --command "$1" /dev/null; }

launch_everything() {
  echo "# Written by capture.sh, with $(sinfo --version)."$'\n' >heading
  export show="$self --describe"
  $show no-job
  salloc -p shared -n2 -c2 sh -c '$show salloc'
  in_terminal 'salloc -p shared -n2 -c1' <<<'$show interactive-step; srun $show step-from-interactive; exit'
  in_terminal 'srun -p shared -n2 -c2 --pty bash' <<<'$show pty-shell; salloc -p gpu -n1 $show salloc-on-a-node; exit'
  in_terminal 'srun -p shared -n2 --pty bash -c "$show pty-script; true"' </dev/null
  job '$show batch; srun $show step' -N2 -n3 --mem=600
  job 'srun -N1 -n1 $show split-step : -N1 -n2 $show split-step' -N2 --ntasks-per-node=2 --mem=600
  job '$show gpu-batch; srun $show gpu-step' -p gpu -N2 --ntasks-per-node=2 --gpus-per-task=1 --mem-per-gpu=500

  heterogeneous_job '$show het-batch; srun --het-group=0,1 $show het; srun --het-group=1 $show het-second' \
    '-p shared -N1 -n1 -c2 --mem=1000' '-p gpu -N2 -n3 --mem=4000 --gres=gpu:2'
  heterogeneous_job 'srun --het-group=1 $show het-without-gpus' '-p gpu -w gn1 --gres=gpu:2' '-p shared -n2'
  srun -p shared -n1 --mem=1000 : -p gpu -N1 -n2 --mem=4000 "$self" --describe het-from-login

  srun -p gpu -N1 -n8 -c2 --gres=gpu:1 sh -c '[ $SLURM_PROCID != 0 ] || sbatch -p compute --wrap "$show batch-from-step"'
  until_idle
  job 'sbatch -p shared -n2 --wrap "$show batch-from-batch"' -p gpu --mem=300 --gres=gpu:2
  job 'mpirun -n 2 sh -c "[ \$OMPI_COMM_WORLD_RANK = 0 ] || sbatch -p shared -n2 --wrap \"$show batch-from-mpirun\""' -n2
  heterogeneous_job 'sbatch -p shared -w sn2 --mem=700 --wrap "$show batch-from-het"' '-p shared -w sn1 --mem=1000' \
    '-p shared -w sn2 --mem=4000'

  job "mpirun \$show ompi4; $1 \$show mpich; $1 \$show mpich-again; $2 \$show ompi5
       $2 --bind-to hwthread \$show ompi5-bound" -N2 -n3
  "$1" -n 2 "$self" --describe mpich-no-job
}

case $1 in
--describe) describe "$2" ;;
--inside) launch_everything "$2" "$3" >&2 ;;
*)
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  cd "$folder"
  WITH_SLURM_CONF=LaunchParameters=use_interactive_step "${self%/unit/*}/with-slurm" "$self" --inside "$1" "$2"
  cat ./*.out >&2
  cat heading ./*.0.txt {batch-from-mpirun,het,pty-script,step-from-interactive,mpich-no-job}.1.txt \
    {step,split-step,het-from-login,gpu-step,ompi4,ompi5,ompi5-bound,mpich}.2.txt het.3.txt
  ;;
esac
