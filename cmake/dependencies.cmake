# Finds the required libraries, and reports all the missing ones in one error.
set(missing "")

# weft_need(FOUND NAME DEBIAN_PACKAGE CONDA_PACKAGE) records the library NAME as missing unless FOUND is true.
macro(weft_need found name debian conda)
  if(NOT ${found})
    string(APPEND missing "  ${name} (Debian: ${debian}, conda-forge: ${conda})\n")
  endif()
endmacro()

# Finds a library that has no CMake package on Debian. Sets WEFT_library_INCLUDE_DIR and WEFT_library_LIBRARY.
macro(weft_need_library library header debian conda)
  find_path(WEFT_${library}_INCLUDE_DIR ${header})
  find_library(WEFT_${library}_LIBRARY ${library})
  if(NOT WEFT_${library}_INCLUDE_DIR OR NOT WEFT_${library}_LIBRARY)
    weft_need(FALSE "lib${library} with ${header}" ${debian} ${conda})
  endif()
endmacro()

# weft_link_library(TARGET LIBRARY) links a library that weft_need_library has found.
function(weft_link_library target library)
  target_include_directories(${target} SYSTEM PRIVATE ${WEFT_${library}_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${WEFT_${library}_LIBRARY})
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  weft_need(FALSE "GCC 11 or later, where ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}" g++ gxx)
endif()

find_package(Threads REQUIRED)
find_package(fmt 9 QUIET)
weft_need(fmt_FOUND "fmt 9 or later" libfmt-dev fmt)
if(fmt_FOUND)
  find_package(spdlog QUIET)
endif()
weft_need(spdlog_FOUND spdlog libspdlog-dev spdlog)
find_package(absl QUIET)
weft_need(absl_FOUND Abseil libabsl-dev libabseil)
find_package(OpenSSL 1.1.1 QUIET)
weft_need(OpenSSL_FOUND "OpenSSL 1.1.1 or later" libssl-dev openssl)
find_package(nlohmann_json QUIET)
weft_need(nlohmann_json_FOUND nlohmann/json nlohmann-json3-dev nlohmann_json)
find_package(CLI11 2 QUIET)
weft_need(CLI11_FOUND "CLI11 2" libcli11-dev cli11)
find_package(SQLite3 3.26 QUIET)
weft_need(SQLite3_FOUND "SQLite 3.26 or later" libsqlite3-dev libsqlite)
find_package(hwy 1.0 CONFIG QUIET)
weft_need(hwy_FOUND "Highway 1" libhwy-dev libhwy)

# Recent versions of protobuf must be found by their own package file, which adds their dependency on Abseil. Debian's
# protobuf has no package file, so CMake's module finds it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf QUIET)
endif()
if(NOT TARGET protobuf::libprotobuf-lite OR NOT TARGET protobuf::protoc)
  weft_need(FALSE "protobuf with protoc" "libprotobuf-dev protobuf-compiler" libprotobuf)
endif()

find_path(WEFT_ASIO_INCLUDE_DIR asio/io_context.hpp)
weft_need(WEFT_ASIO_INCLUDE_DIR "Asio, without Boost" libasio-dev asio)
find_path(WEFT_BOOST_INCLUDE_DIR boost/beast/http/parser.hpp)
weft_need(WEFT_BOOST_INCLUDE_DIR "Boost's headers, for Beast" libboost-dev libboost-headers)
find_path(WEFT_XXHASH_INCLUDE_DIR xxhash.h)
weft_need(WEFT_XXHASH_INCLUDE_DIR xxHash libxxhash-dev xxhash)

weft_need_library(hwloc hwloc.h libhwloc-dev libhwloc)
weft_need_library(dw elfutils/libdwfl.h libdw-dev elfutils)
weft_need_library(elf gelf.h libelf-dev elfutils)
if(WEFT_dw_INCLUDE_DIR)
  file(STRINGS ${WEFT_dw_INCLUDE_DIR}/elfutils/libdwfl.h libdw_is_recent REGEX dwfl_frame_reg)
  weft_need(libdw_is_recent "libdw of elfutils 0.188 or later" libdw-dev elfutils)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/array-formats.cmake)

if(WEFT_BUILD_TESTS)
  find_package(Catch2 QUIET)
  weft_need(Catch2_FOUND "Catch2 2.13 or 3, unless WEFT_BUILD_TESTS is off" catch2 catch2)
endif()

if(missing)
  message(FATAL_ERROR "weft needs these, and CMake found them neither in the system nor in CMAKE_PREFIX_PATH:\n${missing}")
endif()

include_directories(SYSTEM ${WEFT_ASIO_INCLUDE_DIR} ${WEFT_XXHASH_INCLUDE_DIR})
if(fmt_VERSION VERSION_GREATER_EQUAL 12.2)
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE) # Without this macro, fmt/core.h has no fmt::format.
endif()
