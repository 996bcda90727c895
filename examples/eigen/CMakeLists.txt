add_executable(least_squares least_squares.cpp)
target_link_libraries(least_squares PRIVATE weft::weft Eigen3::Eigen)
add_test(NAME "examples: least_squares runs" COMMAND least_squares)
set_tests_properties("examples: least_squares runs" PROPERTIES LABELS examples TIMEOUT 120)
