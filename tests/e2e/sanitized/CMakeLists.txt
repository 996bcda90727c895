# Programs with sanitizers, which link a libweft that has none.
if(WEFT_SANITIZE)
  return()
endif()
include(CheckCXXSourceCompiles)

function(weft_sanitized_program name sanitizers)
  set(CMAKE_REQUIRED_LINK_OPTIONS -fsanitize=${sanitizers})
  check_cxx_source_compiles("int main() {}" WEFT_HAS_${name})
  add_test(NAME "sanitized: a task that ${name} stops is reported as that"
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${name} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/faults_under_${name})
  set_tests_properties("sanitized: a task that ${name} stops is reported as that"
                       PROPERTIES LABELS sanitized TIMEOUT 120 SKIP_RETURN_CODE 77)
  if(WEFT_HAS_${name})
    add_executable(faults_under_${name} program.cpp)
    target_link_libraries(faults_under_${name} PRIVATE weft::weft)
    target_compile_options(faults_under_${name} PRIVATE -O0 -g1 -fsanitize=${sanitizers})
    target_link_options(faults_under_${name} PRIVATE -fsanitize=${sanitizers})
  endif()
endfunction()

set(CMAKE_REQUIRED_QUIET ON)
weft_sanitized_program(asan address,undefined)
weft_sanitized_program(tsan thread)
