# Three builds, or revisions, of one program, which stand for the program before and after a user edits it.
add_library(resumer OBJECT program/main.cpp program/disk.cpp)
target_link_libraries(resumer PUBLIC weft::weft)
target_compile_options(resumer PUBLIC -O0)
weft_test(resume weft_by_hand)
target_compile_definitions(resume_tests PRIVATE BIN_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
                                                SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
foreach(revision 1 2 3)
  add_executable(resumer_${revision} program/revision.cpp)
  target_link_libraries(resumer_${revision} PRIVATE resumer)
  target_compile_definitions(resumer_${revision} PRIVATE REVISION=${revision})
  add_dependencies(resume_tests resumer_${revision})
endforeach()
