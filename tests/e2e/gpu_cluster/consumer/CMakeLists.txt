cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX CUDA)

find_package(weft REQUIRED)
add_executable(app app.cu)
target_link_libraries(app PRIVATE weft::cuda)
