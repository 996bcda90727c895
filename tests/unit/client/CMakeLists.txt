weft_test(values weft::weft protobuf::libprotobuf nlohmann_json::nlohmann_json absl::flat_hash_map absl::btree
          absl::inlined_vector)

add_subdirectory(session)

find_package(Eigen3 3.4 QUIET NO_MODULE)
find_path(WEFT_BOOST_INCLUDE_DIR boost/container/small_vector.hpp)
if(Eigen3_FOUND AND WEFT_BOOST_INCLUDE_DIR)
  add_subdirectory(libraries)
else()
  message(STATUS "The tests of Eigen's and Boost's types are left out, since one of those is missing")
endif()

set(flags -std=c++20 "-I$<JOIN:$<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
set(cases refusals_are_one_short_error abi_mismatches_are_named)
if(Eigen3_FOUND)
  list(APPEND flags "-isystem$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>")
  list(APPEND cases eigen_refusals_are_one_short_error)
endif()
foreach(case ${cases})
  string(REPLACE _ " " words ${case})
  add_test(NAME "values: ${words}"
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile.sh ${case} $<TARGET_LINKER_FILE:weft> ${CMAKE_CXX_COMPILER} ${flags}
           COMMAND_EXPAND_LISTS)
  set_tests_properties("values: ${words}" PROPERTIES LABELS values TIMEOUT 300)
endforeach()
