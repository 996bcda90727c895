file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_e2e STATIC ${support_sources})
target_link_libraries(weft_e2e PUBLIC weft::weft weft_catch weft_process_tree nlohmann_json::nlohmann_json)
add_dependencies(weft_e2e weft_cli)

# The main of the suites that need none of their own.
add_library(weft_e2e_main OBJECT main.cpp)
target_link_libraries(weft_e2e_main PUBLIC weft_e2e)

# Processes and clusters that a test starts as a user would from a shell. libweft comes first, so that the buffers of
# tasks are its own and not those of a second copy in weft_common.
add_library(weft_by_hand STATIC by_hand/cluster.cpp by_hand/process.cpp)
target_link_libraries(weft_by_hand INTERFACE $<TARGET_LINKER_FILE:weft> PUBLIC weft_e2e weft_common)
target_compile_definitions(weft_by_hand PRIVATE WEFT_COMMAND="$<TARGET_FILE:weft_cli>")

weft_add_suites(${CMAKE_CURRENT_SOURCE_DIR})

foreach(case system_headers awkward_tree missing_folder progress shared_state)
  add_test(NAME "examples: ${case}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples.sh ${case}
                                            ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  set_tests_properties("examples: ${case}" PROPERTIES LABELS examples TIMEOUT 120)
endforeach()
