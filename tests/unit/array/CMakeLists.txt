# One program holds the tests of all subfolders.
weft_test(array_unit weft_array hwy::hwy)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT WEFT_ARRAY_FORMATS)
  list(FILTER sources EXCLUDE REGEX /io/[^/]*$)
endif()
target_sources(array_unit_tests PRIVATE ${sources})

add_library(serial_blas MODULE ${PROJECT_SOURCE_DIR}/tests/support/serial_blas.cpp)
add_dependencies(array_unit_tests serial_blas)
target_link_libraries(array_unit_tests PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(execution/matmul/blas_test.cpp PROPERTIES COMPILE_DEFINITIONS SERIAL_BLAS="$<TARGET_FILE:serial_blas>")
