# The rules for `cmake --install` and CPack. The installed tree holds only relative paths, so it can be moved.
option(WEFT_CARRY_LIBRARIES "Install copies of the libraries that weft loads, as the archive always does" OFF)

# --disable-new-dtags writes RPATH instead of RUNPATH. Only RPATH also applies to the dependencies of dependencies.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(weft PROPERTIES INSTALL_RPATH $ORIGIN/weft)
set_target_properties(weft_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}/weft)
set_target_properties(weft weft_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
target_link_options(weft PRIVATE LINKER:--disable-new-dtags)
target_link_options(weft_cli PRIVATE LINKER:--disable-new-dtags)

# A regular expression for the libraries that are never bundled, without their "lib" and ".so".
set(system_libraries "c|m|dl|rt|pthread|anl|resolv|util")
set(pc_options "")
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6 OUTPUT_VARIABLE runtime
                OUTPUT_STRIP_TRAILING_WHITESPACE)
file(REAL_PATH "${runtime}" runtime)
if(runtime MATCHES "^(/usr)?/lib" OR NOT EXISTS "${runtime}")
  string(APPEND system_libraries "|stdc\\\\+\\\\+|gcc_s")
else()
  # The compiler is not the system's, so the system's libstdc++ may be too old for weft. A user's program loads
  # libstdc++ before libweft does, so the program must search weft's folder too.
  target_link_directories(weft INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}/weft>)
  string(APPEND pc_options "-Wl,-rpath,\${libdir}/weft ")
endif()
# The linker may be unable to resolve the symbols of libweft's dependencies: it sees only its own compiler's libstdc++,
# and does not follow run paths as far as the loader does.
if(NOT system_libraries MATCHES stdc OR NOT protobuf_library MATCHES "^(/usr)?/lib")
  target_link_options(weft INTERFACE LINKER:--allow-shlib-undefined)
  target_link_options(weft_cli PRIVATE LINKER:--allow-shlib-undefined)
  string(APPEND pc_options -Wl,--allow-shlib-undefined)
endif()

# Builds everything that `cmake --install` installs.
add_custom_target(weft_installed)
add_dependencies(weft_installed weft weft_cli)

install(TARGETS weft weft_cuda EXPORT weft-targets)
install(TARGETS weft_cli)
install(DIRECTORY include/ TYPE INCLUDE PATTERN xgboost.hpp EXCLUDE)

set(binaries "$<TARGET_FILE:weft>;$<TARGET_FILE:weft_cli>")
if(WEFT_HAS_NETCDF)
  add_dependencies(weft weft_netcdf)
  set_target_properties(weft_netcdf PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON
                                               BUILD_WITH_INSTALL_RPATH ON)
  target_link_options(weft_netcdf PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS weft_netcdf DESTINATION ${CMAKE_INSTALL_LIBDIR}/weft)
  string(APPEND binaries ";$<TARGET_FILE:weft_netcdf>")
endif()

set(bundle_exclusion EXCLUDE_FROM_ALL)
if(WEFT_CARRY_LIBRARIES)
  set(bundle_exclusion "")
endif()
install(CODE "set(binaries [[${binaries}]])
              set(bundle_folder [[${CMAKE_INSTALL_LIBDIR}/weft]])
              set(system_libraries \"${system_libraries}\")
              include([[${CMAKE_CURRENT_LIST_DIR}/bundle-libraries.cmake]])"
        COMPONENT weft_carried ${bundle_exclusion})

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
install(EXPORT weft-targets NAMESPACE weft:: DESTINATION ${package_folder})
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/weft.pc.in weft.pc @ONLY)
string(REGEX REPLACE " *-Wl,| " "," pc_options_for_nvcc "${pc_options}")
string(REGEX REPLACE ",$" "" pc_options_for_nvcc "${pc_options_for_nvcc}")
configure_file(${CMAKE_CURRENT_LIST_DIR}/weft-nvcc.pc.in weft-nvcc.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weft.pc ${PROJECT_BINARY_DIR}/weft-nvcc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  # weft::xgboost stays out: it is tied to one libxgboost, which may take hundreds of megabytes.
  set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} weft Unspecified / ${PROJECT_BINARY_DIR} weft weft_carried /)
  include(CPack)
endif()
