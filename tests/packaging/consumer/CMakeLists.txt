# A user's project: the tests copy it out of the checkout and build it against an installed weft.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)

find_package(weft REQUIRED OPTIONAL_COMPONENTS xgboost)

add_executable(walk walk.cpp)
target_link_libraries(walk PRIVATE weft::weft)

if(weft_xgboost_FOUND)
  add_executable(boost boost.cpp)
  target_link_libraries(boost PRIVATE weft::xgboost)
endif()
