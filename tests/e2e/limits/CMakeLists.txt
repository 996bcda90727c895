add_executable(limits_program program.cpp)
target_link_libraries(limits_program PRIVATE weft::weft)
target_compile_options(limits_program PRIVATE -O0)
add_dependencies(limits_program weft_cli)

# A sanitizer reserves terabytes of address space, and needs threads and descriptors of its own.
if(NOT WEFT_SANITIZE)
  foreach(limit n u v)
    add_test(NAME "limits: a low ulimit -${limit} is named"
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/sweep.sh ${limit} $<TARGET_FILE:limits_program> $<TARGET_FILE:weft_cli>)
    set_tests_properties("limits: a low ulimit -${limit} is named" PROPERTIES LABELS limits TIMEOUT 300
                                                                              SKIP_RETURN_CODE 77)
  endforeach()
endif()
