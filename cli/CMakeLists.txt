file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_cli ${sources})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_cli PRIVATE weft_launch CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(weft_cli PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Parsing a command line needs no speed, and CLI11 is slow to optimise.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
