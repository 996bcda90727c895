add_executable(weft_delay_switch delay_switch.cpp)
target_include_directories(weft_delay_switch PRIVATE ${PROJECT_SOURCE_DIR})
configure_file(run ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/weft_network COPYONLY)
