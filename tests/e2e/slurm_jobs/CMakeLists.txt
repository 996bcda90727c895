add_executable(launch_probe probe/main.cpp)
target_link_libraries(launch_probe PRIVATE weft_slurm)

# This does not use weft_test, since these tests need a longer timeout and the label of the other Slurm tests.
add_executable(real_slurm_tests autoscaler_test.cpp launch_info_test.cpp private_slurm.cpp request_test.cpp)
target_link_libraries(real_slurm_tests PRIVATE weft_catch weft_slurm)
target_compile_definitions(real_slurm_tests PRIVATE WITH_SLURM="${PROJECT_SOURCE_DIR}/tests/with-slurm"
                                                    LAUNCH_PROBE="$<TARGET_FILE:launch_probe>")
add_dependencies(real_slurm_tests launch_probe)
catch_discover_tests(real_slurm_tests TEST_PREFIX "real slurm: " PROPERTIES LABELS slurm TIMEOUT 300 SKIP_RETURN_CODE 77)
