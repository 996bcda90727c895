file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(files_tests PRIVATE ${sources})
add_dependencies(files_tests climatology)
set_source_files_properties(exchange_test.cpp TARGET_DIRECTORY files_tests PROPERTIES
                            COMPILE_DEFINITIONS WEFT_CLIMATOLOGY="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/climatology")
