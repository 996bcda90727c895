weft_test(exec weft_e2e_main weft_common)
# libweft does not export these.
target_sources(exec_tests PRIVATE ${PROJECT_SOURCE_DIR}/worker/exec/failure_delay.cpp
                                  ${PROJECT_SOURCE_DIR}/worker/exec/process_tree.cpp)
