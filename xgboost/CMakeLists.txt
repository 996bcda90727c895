# libweft_xgboost, which uses only weft's public API. Sets WEFT_HAS_XGBOOST.
option(WEFT_XGBOOST "Build weft::xgboost if libxgboost, 2.1 or later, is found" ON)
set(WEFT_XGBOOST_ROOT "" CACHE PATH "A prefix to search for libxgboost first, and for nothing else")
if(NOT "$ENV{WEFT_XGBOOST_ROOT}" STREQUAL "")
  set_property(CACHE WEFT_XGBOOST_ROOT PROPERTY VALUE "$ENV{WEFT_XGBOOST_ROOT}")
endif()

set(WEFT_HAS_XGBOOST OFF PARENT_SCOPE)
if(NOT WEFT_XGBOOST)
  message(STATUS "XGBoost support: none, as WEFT_XGBOOST is off.")
  return()
endif()

# XGBoost's own package file would ask for OpenMP and CUDA at build time, which its C API does not need.
unset(library) # A project that fetches weft may have variables of these names, which would end the search.
unset(headers)
set(hints ${WEFT_XGBOOST_ROOT})
if(WEFT_TEST_TOOLS AND NOT hints)
  set(hints ${WEFT_TEST_TOOLS}-xgboost)
endif()
find_library(library xgboost HINTS ${hints} PATH_SUFFIXES lib lib64 NO_CACHE NO_DEFAULT_PATH)
find_library(library xgboost HINTS ENV CONDA_PREFIX PATH_SUFFIXES lib lib64 NO_CACHE)
cmake_path(GET library PARENT_PATH library_folder)
find_path(headers xgboost/version_config.h HINTS ${library_folder}/../include NO_CACHE NO_CMAKE_PATH
          NO_CMAKE_ENVIRONMENT_PATH)
set(version 0)
if(library AND headers)
  file(READ ${headers}/xgboost/version_config.h text)
  string(REGEX MATCH "VER_MAJOR +([0-9]+).*VER_MINOR +([0-9]+)" text "${text}")
  set(version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
endif()
if(version VERSION_LESS 2.1)
  if(hints)
    message(FATAL_ERROR "There is no libxgboost 2.1 or later, with its headers, in ${hints}.")
  endif()
  message(STATUS "XGBoost support: none, as no libxgboost 2.1 or later was found. Set WEFT_XGBOOST_ROOT.")
  return()
endif()
message(STATUS "XGBoost support: ${version}, in ${library_folder}")
set(WEFT_HAS_XGBOOST ON PARENT_SCOPE)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_xgboost SHARED ${sources})
add_library(weft::xgboost ALIAS weft_xgboost)
target_include_directories(weft_xgboost PRIVATE ${PROJECT_SOURCE_DIR})
# Only this one folder of the prefix, whose other headers could shadow the system's.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libxgboost-include)
file(CREATE_LINK ${headers}/xgboost ${PROJECT_BINARY_DIR}/libxgboost-include/xgboost SYMBOLIC)
target_include_directories(weft_xgboost SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/libxgboost-include)
# A libxgboost from conda may need the newer libstdc++ beside it. Linking it publicly puts that folder on the run path
# of the program, which is the first to load libstdc++. The linker sees only the compiler's, and must not mind.
target_link_libraries(weft_xgboost PUBLIC weft ${library} PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
target_link_options(weft_xgboost PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:--build-id
                    INTERFACE LINKER:--allow-shlib-undefined)
set_target_properties(weft_xgboost PROPERTIES EXPORT_NAME xgboost VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS weft_xgboost EXPORT weft-xgboost-targets COMPONENT weft_xgboost)
install(EXPORT weft-xgboost-targets NAMESPACE weft:: DESTINATION ${package_folder} COMPONENT weft_xgboost)
install(FILES ${PROJECT_SOURCE_DIR}/include/weft/xgboost.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft COMPONENT weft_xgboost)
add_dependencies(weft_installed weft_xgboost)
