# The dynamic loader binds each name to its first definition, so a program with its own protobuf or cpp-httplib would
# lend libweft the functions of another version. Their static libraries are seldom fit for linking into a shared one.
# So libweft gets a copy of each in lib/weft/, with another file name and another namespace.
set(private_folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft)
set(renames "")

# weft_private_copy(FILE NAME NEW_NAME NAMESPACE NEW_NAMESPACE), with the namespaces as they are mangled.
# Nothing in a file may move, so the lengths stay. So must the hash of each symbol, 33 * h + c over its characters:
# add 1 to one character and take 33 from the next.
function(weft_private_copy library name new_name namespace new_namespace)
  if(NOT library MATCHES "\\.so[.0-9]*$")
    return() # A header or a static library ends up inside libweft, where exports.map hides it.
  endif()
  file(STRINGS ${library} soname REGEX "^${name}d?\\.so[.0-9]*$" LIMIT_COUNT 1)
  if(NOT soname)
    message(WARNING "${library} does not call itself ${name}, so weft shares it with the programs that link weft.")
    return()
  endif()
  string(REPLACE ${name} ${new_name} soname ${soname})
  set(rename -e s/${name}/${new_name}/g -e s/${namespace}/${new_namespace}/g)
  set(renames ${renames} ${rename} PARENT_SCOPE)

  set(copy ${private_folder}/${soname})
  add_custom_command(
    OUTPUT ${copy}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${private_folder}
    COMMAND ${CMAKE_COMMAND} -DFROM=${library} -DTO=${copy} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/copy-library.cmake
    COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C sed -i ${rename} ${copy}
    DEPENDS ${library}
    COMMENT "Making a private copy of ${name}"
    VERBATIM)
  add_custom_target(weft_${name} DEPENDS ${copy})
  add_dependencies(weft weft_${name})
  install(FILES ${copy} DESTINATION ${CMAKE_INSTALL_LIBDIR}/weft)
endfunction()

# A project that fetches weft may also build protobuf, and then has only that one.
get_target_property(is_imported protobuf::libprotobuf-lite IMPORTED)
if(is_imported)
  get_target_property(protobuf_library protobuf::libprotobuf-lite LOCATION)
  weft_private_copy(${protobuf_library} libprotobuf-lite libweft-protobuf 6google8protobuf 6hNogle8protobuf)
endif()

if(renames)
  add_custom_command(TARGET weft POST_BUILD COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C sed -i ${renames} $<TARGET_FILE:weft>
                     VERBATIM)
endif()
