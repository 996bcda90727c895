#!/bin/bash
# sbatch array_job.sbatch PATH/TO/array_job [N]
#SBATCH --job-name=array-job
#SBATCH --partition=gpu
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=3
#SBATCH --gpus-per-task=1
#SBATCH --time=10

# Rank 0 runs the program, and every rank computes chunks on its own GPU. `mpirun` works too.
# To use InfiniBand between nodes, export WEFT_INTERFACE=ib0.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit "$1" "${2:-100000}"
