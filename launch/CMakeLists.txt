add_subdirectory(autoscaler)

weft_library(launch)
target_link_libraries(weft_launch PUBLIC weft_scheduler weft_worker weft_slurm PRIVATE nlohmann_json::nlohmann_json)
