weft_test(config weft_launch)
target_compile_definitions(config_tests PRIVATE TOPOLOGIES="${PROJECT_SOURCE_DIR}/tests/unit/worker/gpu/topologies")
