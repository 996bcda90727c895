#!/usr/bin/env bash
# A run that needs more than one time limit: sbatch many_days.sbatch ./app ARGS
# Each job queues its successor before it starts the program, so the run goes on however the job is ended.
# To stop it: scancel --name=many-days. Give each run a name and a checkpoint of its own.
# Successors get the partition, the account, the memory and the options below, but no others from the command line.
#SBATCH --job-name=many-days
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=02:00:00
#SBATCH --no-requeue
set -uo pipefail

export WEFT_CHECKPOINT=${WEFT_CHECKPOINT:-$PWD/$SLURM_JOB_NAME.db}
if (($# == 0)) || ! command -v weft >/dev/null; then
  echo "usage: sbatch many_days.sbatch PROGRAM [ARG...], with weft in PATH" >&2
  exit 2
fi

# Stop if jobs keep saving nothing, or the chain would use up your allocation without making progress.
saved=nothing
if [[ -e $WEFT_CHECKPOINT ]]; then saved=$(weft checkpoint "$WEFT_CHECKPOINT") || saved=unknown; fi
saved=${saved%%$'\n'*}
if [[ $saved == "${SAVED_BEFORE-}" ]]; then fruitless=$((FRUITLESS_JOBS + 1)); else fruitless=0; fi
if ((fruitless >= 3)); then
  echo "Stopping: three jobs in a row saved nothing. Make the tasks durable, and shorter than the time limit." >&2
  exit 1
fi

# The successor gets this job's memory as an option. Inherited as a variable, it could lie beside the partition's
# default, and srun refuses to start with both.
memory=${SLURM_MEM_PER_GPU:+--mem-per-gpu=$SLURM_MEM_PER_GPU}
memory=${memory:-${SLURM_MEM_PER_CPU:+--mem-per-cpu=$SLURM_MEM_PER_CPU}}
memory=${memory:-${SLURM_MEM_PER_NODE:+--mem=$SLURM_MEM_PER_NODE}}

# The successor starts only if this job fails or is killed.
next=$(env -u SLURM_MEM_PER_NODE -u SLURM_MEM_PER_CPU -u SLURM_MEM_PER_GPU \
  SAVED_BEFORE="$saved" FRUITLESS_JOBS="$fruitless" sbatch --parsable ${memory:+"$memory"} \
  --dependency="afternotok:$SLURM_JOB_ID" --kill-on-invalid-dep=yes \
  --job-name="$SLURM_JOB_NAME" --partition="$SLURM_JOB_PARTITION" \
  ${SLURM_JOB_ACCOUNT:+"--account=$SLURM_JOB_ACCOUNT"} "$0" "$@") ||
  echo "No successor could be queued. If this job is cut short, submit it again." >&2
next=${next%%;*}
echo "Saved so far: $saved. Next job: ${next:-none}."

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" "$@"
status=$?

# A program that has failed by itself would fail again. 137 and 143 are SIGKILL and SIGTERM.
if [[ -n $next && $status -ne 137 && $status -ne 143 ]]; then
  state=$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T)
  if [[ $status -eq 0 || $state == RUNNING ]]; then scancel "$next"; fi
fi
exit "$status"
