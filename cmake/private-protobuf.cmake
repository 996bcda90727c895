# Lets a program that links libweft use another version of protobuf.
#
# The dynamic loader binds each symbol to its first definition, and protobuf's symbols carry no version. So libweft
# would call the program's protobuf, whose ABI may differ. A static protobuf would be hidden inside libweft by
# exports.map, but Debian's is not position-independent, and conda-forge's libprotobuf package is shared only.
#
# So the build copies the shared library into lib/weft/, and uses sed to change its soname and its namespace, both in
# the copy and in libweft. The system's file is not touched. A packager, whose programs all use one protobuf, turns this
# off.
option(WEFT_PRIVATE_PROTOBUF "Give libweft a renamed copy of protobuf, so that programs can use another version" ON)

# A project that fetches weft may also build protobuf, and then has only that version.
get_target_property(protobuf_is_imported protobuf::libprotobuf-lite IMPORTED)
if(NOT protobuf_is_imported)
  return()
endif()
get_target_property(protobuf_library protobuf::libprotobuf-lite LOCATION) # install.cmake reads it too.
if(NOT WEFT_PRIVATE_PROTOBUF OR NOT protobuf_library MATCHES "\\.so[.0-9]*$")
  return()
endif()

file(STRINGS ${protobuf_library} protobuf_soname REGEX "^libprotobuf-lited?\\.so[.0-9]*$" LIMIT_COUNT 1)
if(NOT protobuf_soname)
  message(WARNING "The soname of ${protobuf_library} is not libprotobuf-lite, so weft shares it with users' programs.")
  return()
endif()

# No offset in a file may change, so each new name is as long as the old one. The ELF hash tables must stay valid too.
# Their hash is 33 * h + c over the characters, which adding 1 to one character and taking 33 from the next preserves.
set(rename_protobuf ${CMAKE_COMMAND} -E env LC_ALL=C sed -i -e s/libprotobuf-lite/libweft-protobuf/g
                    -e s/6google8protobuf/6hNogle8protobuf/g)
string(REPLACE libprotobuf-lite libweft-protobuf protobuf_soname ${protobuf_soname})
set(protobuf_copy ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft/${protobuf_soname})

add_custom_command(
  OUTPUT ${protobuf_copy}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft
  COMMAND ${CMAKE_COMMAND} -DFROM=${protobuf_library} -DTO=${protobuf_copy}
          -P ${CMAKE_CURRENT_LIST_DIR}/copy-library.cmake
  COMMAND ${rename_protobuf} ${protobuf_copy}
  DEPENDS ${protobuf_library}
  COMMENT "Making a private copy of protobuf"
  VERBATIM)
add_custom_target(weft_private_protobuf DEPENDS ${protobuf_copy})
add_dependencies(weft weft_private_protobuf)
add_custom_command(TARGET weft POST_BUILD COMMAND ${rename_protobuf} $<TARGET_FILE:weft> VERBATIM)
install(FILES ${protobuf_copy} DESTINATION ${CMAKE_INSTALL_LIBDIR}/weft)
