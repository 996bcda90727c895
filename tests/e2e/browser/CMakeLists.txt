add_executable(dashboard_large_cluster large_cluster.cpp)
target_link_libraries(dashboard_large_cluster PRIVATE weft_dashboard)
target_compile_options(dashboard_large_cluster PRIVATE -O0)

add_executable(dashboard_workload workload.cpp)
target_link_libraries(dashboard_workload PRIVATE weft::weft)
target_compile_options(dashboard_workload PRIVATE -O0)
add_dependencies(dashboard_workload weft_cli)

add_executable(dashboard_printer printer.cpp)
target_link_libraries(dashboard_printer PRIVATE weft::weft ${CMAKE_DL_LIBS})
target_compile_options(dashboard_printer PRIVATE -O0)

add_executable(dashboard_stacks stacks.cpp)
target_link_libraries(dashboard_stacks PRIVATE weft::weft)
target_compile_options(dashboard_stacks PRIVATE -O2 -g -fomit-frame-pointer)

file(GLOB suites CONFIGURE_DEPENDS *.test.js)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  add_test(NAME "browser: ${name}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${name})
  set_tests_properties("browser: ${name}" PROPERTIES LABELS browser TIMEOUT 300 RESOURCE_LOCK browser
                                                     SKIP_RETURN_CODE 77)
endforeach()
