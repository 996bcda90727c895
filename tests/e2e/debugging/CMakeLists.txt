weft_test(debugging weft_e2e_main weft_by_hand)

function(debugging_program name source)
  add_executable(${name} programs/${source})
  target_link_libraries(${name} PRIVATE weft::weft)
  target_compile_options(${name} PRIVATE -O0 ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
  add_dependencies(debugging_tests ${name})
  string(TOUPPER ${name} macro)
  target_compile_definitions(debugging_tests PRIVATE ${macro}="$<TARGET_FILE:${name}>")
endfunction()

debugging_program(debugged_program debugged.cpp -g)

# These are built as users build theirs: with a sanitizer, against a libweft that has none.
include(CheckCXXSourceCompiles)
foreach(sanitizer thread address)
  set(CMAKE_REQUIRED_FLAGS -fsanitize=${sanitizer})
  check_cxx_source_compiles("int main() {}" has_${sanitizer}_sanitizer)
  if(has_${sanitizer}_sanitizer AND NOT WEFT_SANITIZE)
    debugging_program(${sanitizer}_sanitized_program sanitized.cpp -g1 -fsanitize=${sanitizer})
  endif()
endforeach()

if(WEFT_HAS_CUDA AND NOT WEFT_SANITIZE)
  add_dependencies(debugging_tests arc_sum fake_gpus)
  function(gpu_case title count expected)
    add_test(NAME "debugging: ${title}" COMMAND ${PROJECT_SOURCE_DIR}/tests/with-fake-gpus --count ${count} --
                                                $<TARGET_FILE:arc_sum> 4)
    set_tests_properties(
      "debugging: ${title}"
      PROPERTIES LABELS debugging TIMEOUT 120 PASS_REGULAR_EXPRESSION ${expected}
                 ENVIRONMENT "WEFT_IN_PROCESS=1;WEFT_FAKE_GPUS_LIBRARIES=${PROJECT_BINARY_DIR}/fake-gpus")
  endfunction()
  gpu_case("one GPU works in one process" 1 "The mean is 1.57")
  gpu_case("two GPUs in one process are refused with the fix" 2 "2 GPUs needs a process.*WEFT_GPUS")
endif()
