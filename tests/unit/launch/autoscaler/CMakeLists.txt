# The simulated Slurm uses the real classification of states and reasons.
weft_test(autoscaler weft_slurm)
