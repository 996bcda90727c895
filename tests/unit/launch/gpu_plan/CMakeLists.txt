weft_test(gpu_plan weft_launch)
target_compile_definitions(gpu_plan_tests PRIVATE TOPOLOGIES="${PROJECT_SOURCE_DIR}/tests/unit/worker/gpu/topologies")
