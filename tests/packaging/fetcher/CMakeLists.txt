# A user's project that builds weft as part of itself, and checks that weft leaves the project's settings alone.
cmake_minimum_required(VERSION 3.24)
project(fetcher LANGUAGES CXX)

# These names would clash with weft's targets if weft built its tests and examples here.
add_custom_target(tree_walk)
add_custom_target(common_tests)

include(FetchContent)
FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main)
FetchContent_MakeAvailable(weft)

add_executable(walk walk.cpp)
target_link_libraries(walk PRIVATE weft::weft)

foreach(setting BUILD_TYPE CXX_FLAGS CXX_STANDARD CXX_VISIBILITY_PRESET RUNTIME_OUTPUT_DIRECTORY)
  if(CMAKE_${setting})
    message(FATAL_ERROR "weft has set this project's CMAKE_${setting} to ${CMAKE_${setting}}")
  endif()
endforeach()
