# The C++ of the manual is built with the tests, straight from its pages; see blocks.cmake.
include(blocks.cmake)
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
set(extracted ${CMAKE_CURRENT_BINARY_DIR}/extracted)
extract_blocks(sources ${extracted} README.md ${pages})

# An example may leave unused what it declares, and reuse a name from its surroundings.
add_compile_options(-O0 -Wno-unused -Wno-unused-parameter -Wno-shadow)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(docs_code ALL)

foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  set(target docs_${name})
  if(source MATCHES "\\.cu$")
    if(NOT WEFT_HAS_CUDA)
      continue()
    endif()
    # Only compiled, since it could not run without a GPU.
    add_custom_command(
      OUTPUT ${name}.o
      COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -c -std=c++20 -ccbin ${WEFT_NVCC_HOST_COMPILER} -Wno-deprecated-gpu-targets
              "-I$<JOIN:$<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES>,;-I>" -I${CMAKE_CURRENT_SOURCE_DIR}
              -include kernels.cuh -MD -MF ${name}.d -o ${name}.o ${source}
      DEPENDS ${source}
      DEPFILE ${name}.d
      COMMAND_EXPAND_LISTS VERBATIM)
    add_custom_target(${target} DEPENDS ${name}.o)
  elseif(name MATCHES "xgboost$" AND NOT WEFT_HAS_XGBOOST)
    continue()
  else()
    if(name MATCHES "^fragments")
      add_library(${target} OBJECT ${source})
    else()
      add_executable(${target} ${source})
      add_test(NAME "docs: ${name} runs" COMMAND ${target})
      set_tests_properties("docs: ${name} runs" PROPERTIES LABELS docs TIMEOUT 120)
    endif()
    target_link_libraries(${target} PRIVATE weft::weft)
    if(name MATCHES "xgboost$")
      target_link_libraries(${target} PRIVATE weft::xgboost)
    endif()
  endif()
  add_dependencies(docs_code ${target})
endforeach()

foreach(case every_block_is_extracted links_resolve every_page_is_listed command_lines_are_accepted every_flag_is_described)
  string(REPLACE _ " " words ${case})
  add_test(NAME "docs: ${words}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pages.sh ${case} $<TARGET_FILE:weft_cli> ${extracted}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties("docs: ${words}" PROPERTIES LABELS docs TIMEOUT 120)
endforeach()
