weft_test(whereabouts weft_common)
target_compile_definitions(whereabouts_tests PRIVATE ENVIRONMENTS="${CMAKE_CURRENT_SOURCE_DIR}")
