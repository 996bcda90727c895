# weft_library(NAME) makes the static library weft_NAME from every .cpp file under the current folder, except those of
# a subfolder that has a CMakeLists.txt of its own. Its headers are included by their path from the repository's root.
function(weft_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB inner_libraries */CMakeLists.txt)
  foreach(inner_library ${inner_libraries})
    get_filename_component(folder ${inner_library} DIRECTORY)
    file(GLOB_RECURSE inner_sources ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${inner_sources})
  endforeach()
  add_library(weft_${name} STATIC ${sources})
  target_include_directories(weft_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
endfunction()
