# Two builds of one program, as before and after an edit.
foreach(revision 1 2)
  add_executable(steps_${revision} steps.cpp)
  target_link_libraries(steps_${revision} PRIVATE weft::weft)
  target_compile_definitions(steps_${revision} PRIVATE REVISION=${revision})
  target_compile_options(steps_${revision} PRIVATE -O0)
  add_dependencies(steps_${revision} weft_cli)
endforeach()

# This example needs Slurm, so it is built here and not with the other examples.
add_executable(adaptive ${PROJECT_SOURCE_DIR}/examples/slurm/adaptive.cpp)
target_link_libraries(adaptive PRIVATE weft::weft)

# Each function named slurm_* or local_* in these files is a test.
file(GLOB files CONFIGURE_DEPENDS *.sh)
foreach(file ${files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} cases REGEX "^(slurm|local)_[a-z0-9_]+\\(\\) {$")
  foreach(case ${cases})
    string(REPLACE "() {" "" case ${case})
    string(REGEX MATCH "_(.*)" title ${case})
    string(REPLACE "_" " " title "slurm e2e: ${CMAKE_MATCH_1}")
    add_test(NAME ${title} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${case})
    set_tests_properties(${title} PROPERTIES LABELS slurm TIMEOUT 240 SKIP_RETURN_CODE 77)
  endforeach()
endforeach()
