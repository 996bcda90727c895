#!/usr/bin/env bash
# A cluster that serves several programs in turn. Submit it from the folder that has hello and tree_walk, with weft in
# your PATH.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=00:10:00
#SBATCH --no-kill
set -e

# The scheduler, the workers and the programs find each other through this file, in whichever order they start.
export WEFT_SCHEDULER_FILE=$PWD/weft-$SLURM_JOB_ID.json
weft scheduler &
srun --no-kill --cpus-per-task="$SLURM_CPUS_PER_TASK" weft worker &
trap 'weft shutdown' EXIT

./hello
./tree_walk 100
