weft_test(common weft_common)
add_subdirectory(preview)
add_subdirectory(slurm)
