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
