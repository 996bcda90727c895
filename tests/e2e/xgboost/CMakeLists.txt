if(WEFT_HAS_XGBOOST)
  weft_test(xgboost weft_by_hand weft_python weft::xgboost)
  target_compile_definitions(xgboost_tests PRIVATE HAS_ARRAY_FORMATS=$<BOOL:${WEFT_ARRAY_FORMATS}>)
  # The tests' libxgboost is a build for CPUs.
  if(WEFT_HAS_CUDA AND WEFT_TEST_TOOLS AND NOT WEFT_XGBOOST_ROOT)
    add_dependencies(xgboost_tests boosted_trees fake_gpus)
    set(title "xgboost: a library without CUDA trains on the CPUs of GPU workers, and says so")
    add_test(NAME ${title} COMMAND ${PROJECT_SOURCE_DIR}/tests/on-loopback
                                   ${PROJECT_SOURCE_DIR}/tests/with-fake-gpus --count 2 -- $<TARGET_FILE:boosted_trees> 2000)
    set_tests_properties(${title} PROPERTIES LABELS xgboost TIMEOUT 120
                         ENVIRONMENT WEFT_FAKE_GPUS_LIBRARIES=${PROJECT_BINARY_DIR}/fake-gpus
                         PASS_REGULAR_EXPRESSION "built without CUDA.*is right for (8|9)")
  endif()
else()
  add_test(NAME "xgboost: all" COMMAND ${CMAKE_COMMAND} -E echo "Skipped: no libxgboost 2.1 or later was found.")
  set_tests_properties("xgboost: all" PROPERTIES LABELS xgboost SKIP_REGULAR_EXPRESSION "Skipped:")
endif()
