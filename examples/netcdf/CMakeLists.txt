# tests/e2e/files/netcdf/ runs this program on files that xarray wrote, and compares the answers.
add_executable(climatology climatology.cpp)
target_link_libraries(climatology PRIVATE weft::weft)
add_dependencies(climatology weft_cli)
