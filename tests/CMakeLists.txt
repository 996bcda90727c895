include(Catch)

add_library(weft_catch STATIC support/catch_main.cpp support/plain_main.cpp)
target_include_directories(weft_catch PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_catch PUBLIC Catch2::Catch2)
# A shared Catch2 may need the newer libstdc++ beside it, while the linker sees only the compiler's.
target_link_options(weft_catch INTERFACE LINKER:--allow-shlib-undefined)
# Test code is slow to optimise and gains nothing from it.
target_compile_options(weft_catch PUBLIC -O0)

# The Python that writes and reads files beside weft; see support/python.hpp.
add_library(weft_python INTERFACE)
target_compile_definitions(weft_python INTERFACE WEFT_TEST_TOOLS="${WEFT_TEST_TOOLS}"
                                                 WEFT_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# weft_test(NAME LIBRARIES...) builds NAME_tests from every .cpp file in the current folder and gives each of its
# cases to CTest, with the label NAME. A folder without a main of its own gets Catch2's.
function(weft_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE weft_catch ${ARGN})
  catch_discover_tests(${name}_tests TEST_PREFIX "${name}: " PROPERTIES LABELS ${name} TIMEOUT 120
                       SKIP_RETURN_CODE 77)
endfunction()

# Adds each subfolder that has a CMakeLists.txt, and searches the others in the same way.
function(weft_add_suites parent)
  file(GLOB entries CONFIGURE_DEPENDS ${parent}/*)
  foreach(entry ${entries})
    if(EXISTS ${entry}/CMakeLists.txt)
      add_subdirectory(${entry})
    elseif(IS_DIRECTORY ${entry})
      weft_add_suites(${entry})
    endif()
  endforeach()
endfunction()

include_directories(${PROJECT_SOURCE_DIR})
weft_add_suites(${CMAKE_CURRENT_SOURCE_DIR})
