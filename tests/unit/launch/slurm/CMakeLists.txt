weft_test(slurm weft_slurm)
