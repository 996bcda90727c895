foreach(case installed pkg_config archive fetched own_libraries wrong_argument missing_libraries no_root chosen_conda)
  add_test(NAME "package: ${case}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${case} ${PROJECT_BINARY_DIR}
                                           ${CMAKE_COMMAND} ${CMAKE_CXX_COMPILER})
  # Installing writes a manifest into the build folder, so the cases share a lock.
  set_tests_properties("package: ${case}" PROPERTIES LABELS package TIMEOUT 600 RESOURCE_LOCK install
                       SKIP_RETURN_CODE 77 ENVIRONMENT PRIVATE_PROTOBUF=$<BOOL:${WEFT_PRIVATE_PROTOBUF}>)
endforeach()
