#!/bin/bash
# sbatch boosted_trees.sbatch PATH/TO/boosted_trees [ROWS]
#SBATCH --job-name=boosted-trees
#SBATCH --partition=gpu
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=3
#SBATCH --gpus-per-node=4
#SBATCH --time=30

# Rank 0 runs the program, and every rank trains on its own GPU. For CPUs, leave out the partition and the GPUs.
# --gpus-per-task would hide each rank's GPU from the others, and NCCL would fail. weft shares the four out itself.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit "$@"
