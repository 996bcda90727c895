# Each target is one function. With WEFT_FUZZ, libFuzzer drives it. Otherwise a test feeds it seeded mutations of its
# own samples, so that every build keeps it working.
add_library(weft_fuzz_targets STATIC framing.cpp handshake.cpp messages.cpp values.cpp)
target_link_libraries(weft_fuzz_targets PUBLIC weft_scheduler weft_worker)

if(WEFT_FUZZ)
  foreach(target framing handshake messages values)
    add_executable(fuzz_${target} fuzzer.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE WEFT_FUZZ_TARGET=${target})
    target_link_libraries(fuzz_${target} PRIVATE weft_fuzz_targets)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  endforeach()
else()
  target_compile_options(weft_fuzz_targets PRIVATE -O0)
  add_executable(fuzz_tests mutations_test.cpp shared_state_test.cpp)
  target_link_libraries(fuzz_tests PRIVATE weft_catch weft_fuzz_targets)
  catch_discover_tests(fuzz_tests TEST_PREFIX "fuzz: " PROPERTIES LABELS fuzz TIMEOUT 120)
endif()
