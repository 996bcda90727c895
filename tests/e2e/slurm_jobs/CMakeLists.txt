add_executable(placement_probe probe/main.cpp)
target_link_libraries(placement_probe PRIVATE weft_slurm)

# Not weft_test, since these are skipped where a private Slurm cannot be started.
add_executable(real_slurm_tests keeper_test.cpp launcher_test.cpp private_slurm.cpp request_test.cpp)
target_link_libraries(real_slurm_tests PRIVATE weft_catch weft_slurm)
target_compile_definitions(real_slurm_tests PRIVATE WITH_SLURM="${PROJECT_SOURCE_DIR}/tests/with-slurm"
                                                    PLACEMENT_PROBE="$<TARGET_FILE:placement_probe>")
add_dependencies(real_slurm_tests placement_probe)
catch_discover_tests(real_slurm_tests TEST_PREFIX "real slurm: " PROPERTIES LABELS slurm TIMEOUT 300 SKIP_RETURN_CODE 77)
