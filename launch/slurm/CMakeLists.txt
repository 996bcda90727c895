weft_library(slurm)
target_link_libraries(weft_slurm PUBLIC weft_common)
