weft_test(faults weft_by_hand)
add_dependencies(faults_tests fake_adapters)

get_target_property(has_ucx weft_transfer WEFT_HAS_UCX)
if(NOT has_ucx)
  target_compile_definitions(faults_tests PRIVATE WEFT_WITHOUT_UCX)
elseif(WEFT_UCX_LIBRARY MATCHES "^/usr/lib" AND WEFT_TEST_TOOLS AND EXISTS ${WEFT_TEST_TOOLS}/lib/libucp.so.0)
  # The cases that use the system's UCX run once more with conda-forge's. Its other libraries stay out of the way.
  set(other_ucx ${CMAKE_CURRENT_BINARY_DIR}/other-ucx)
  file(MAKE_DIRECTORY ${other_ucx})
  foreach(name libucm.so.0 libucp.so.0 libucs.so.0 libuct.so.0 ucx)
    file(CREATE_LINK ${WEFT_TEST_TOOLS}/lib/${name} ${other_ucx}/${name} SYMBOLIC)
  endforeach()
  file(REAL_PATH ${other_ucx}/libucp.so.0 library)
  add_test(NAME "faults: conda-forge's UCX passes too" COMMAND faults_tests "[ucx]")
  set_tests_properties(
    "faults: conda-forge's UCX passes too" PROPERTIES LABELS faults TIMEOUT 300 SKIP_RETURN_CODE 77
                                                      ENVIRONMENT "LD_LIBRARY_PATH=${other_ucx};EXPECTED_UCX=${library}")
endif()
