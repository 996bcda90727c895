foreach(case version_is_printed every_command_has_help_with_an_example every_flag_is_explained_and_accepted
             mistakes_are_named a_wrong_line_would_be_noticed)
  string(REPLACE _ " " words ${case})
  add_test(NAME "command: ${words}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/usage.sh ${case} $<TARGET_FILE:weft_cli>
                                            ${PROJECT_VERSION})
  set_tests_properties("command: ${words}" PROPERTIES LABELS command TIMEOUT 120)
endforeach()
