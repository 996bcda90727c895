#!/bin/bash
# sbatch climatology.sbatch PATH/TO/climatology 'PATTERN' VARIABLE OUTPUT
#SBATCH --job-name=climatology
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=30
#SBATCH --no-kill

# Rank 0 runs the program, and every rank reads files and computes chunks. All nodes must see the files and the output.
# With --no-kill here and above, the run survives the loss of any node but the first.
srun --no-kill --cpus-per-task="$SLURM_CPUS_PER_TASK" "$@"
