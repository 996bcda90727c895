# Runs during installation. Copies the shared libraries that `binaries` load into `bundle_folder`, except those whose
# names match `system_libraries`.
execute_process(COMMAND ldd ${binaries} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
if(listing MATCHES "([^\t\n]+) => not found")
  message(FATAL_ERROR "${CMAKE_MATCH_1} cannot be found. Load the modules that weft was built with, and try again.")
endif()
string(REGEX MATCHALL "\t[^\t\n/]+ => [^\n]+ \\(0x" lines "${listing}")
list(REMOVE_DUPLICATES lines)

cmake_path(ABSOLUTE_PATH bundle_folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
file(MAKE_DIRECTORY $ENV{DESTDIR}${bundle_folder})
foreach(line ${lines})
  string(REGEX MATCH "\t(.+) => (.+) \\(0x" line "${line}")
  set(name ${CMAKE_MATCH_1})
  set(FROM ${CMAKE_MATCH_2})
  if(NOT name MATCHES "^lib(${system_libraries})\\.so")
    set(TO $ENV{DESTDIR}${bundle_folder}/${name})
    # The old file is removed and not overwritten, because a running program may have it mapped.
    file(REMOVE ${TO})
    include(${CMAKE_CURRENT_LIST_DIR}/copy-library.cmake)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${bundle_folder}/${name})
  endif()
endforeach()
