# Builds the stand-in for an RDMA adapter once for each UCX, and runs the cases that are tagged [.adapter] on it.
add_custom_target(fake_adapters)
get_target_property(has_ucx weft_transfer WEFT_HAS_UCX)
# UCX's registration cache intercepts munmap, as the sanitizers do.
if(NOT has_ucx OR WEFT_SANITIZE)
  return()
endif()

# A stand-in takes the name libucp.so.0, so it needs the real library under another name. This empty library gives the
# linker that name, and a symbolic link supplies the real one at run time.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(ucp_real SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
set_target_properties(ucp_real PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(weft_fake_adapter name headers libraries)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${libraries}/libucp.so.0 ${folder}/libucp_real.so SYMBOLIC)
  foreach(entry libucm.so.0 libucs.so.0 libuct.so.0 ucx)
    file(CREATE_LINK ${libraries}/${entry} ${folder}/${entry} SYMBOLIC)
  endforeach()

  add_library(fake_adapter_${name} MODULE adapter.cpp)
  target_include_directories(fake_adapter_${name} SYSTEM PRIVATE ${headers})
  target_link_libraries(fake_adapter_${name} PRIVATE ucp_real ${CMAKE_DL_LIBS})
  target_link_options(fake_adapter_${name} PRIVATE LINKER:--no-as-needed)
  set_target_properties(fake_adapter_${name} PROPERTIES OUTPUT_NAME ucp SUFFIX .so.0 LIBRARY_OUTPUT_DIRECTORY ${folder}
                                                        SKIP_BUILD_RPATH ON CXX_VISIBILITY_PRESET default)
  add_dependencies(fake_adapters fake_adapter_${name})

  foreach(suite transfer faults)
    set(test "${suite}: the rules of an RDMA adapter hold with the ${name} UCX")
    add_test(NAME ${test} COMMAND ${suite}_tests "[adapter]")
    set_tests_properties(
      ${test} PROPERTIES LABELS ${suite} TIMEOUT 120 SKIP_RETURN_CODE 77
                         ENVIRONMENT "LD_LIBRARY_PATH=${folder};UCX_TLS=sm;UCX_NET_DEVICES=lo")
  endforeach()
endfunction()

get_filename_component(ucx_folder ${WEFT_UCX_LIBRARY} DIRECTORY)
weft_fake_adapter(default ${WEFT_UCX_INCLUDE_DIR} ${ucx_folder})
if(ucx_folder MATCHES "^/usr/lib" AND WEFT_TEST_TOOLS AND EXISTS ${WEFT_TEST_TOOLS}/lib/libucp.so.0)
  weft_fake_adapter(conda-forge ${WEFT_TEST_TOOLS}/include ${WEFT_TEST_TOOLS}/lib)
endif()
