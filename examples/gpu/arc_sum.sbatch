#!/bin/bash
# sbatch arc_sum.sbatch PATH/TO/arc_sum [CHUNKS]
#SBATCH --job-name=arc-sum
#SBATCH --partition=gpu
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=3
#SBATCH --gpus-per-task=1
#SBATCH --time=10

# Rank 0 runs the program, and every rank serves tasks on its own GPU. `mpirun "$@"` works too.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit "$@"
