weft_test(common weft_common)
add_subdirectory(slurm)
